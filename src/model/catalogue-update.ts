/** What the catalogue must know and no outcome says. The ledger keeps it, since a catalogue may be lost at any time. */
export type CatalogueUpdate =
  /** This one of the destination's folders was found empty. */
  | { readonly kind: 'emptied'; readonly destinationIndex: number }
  /** Another volume was accepted for this one of the destination's folders. Without `place`, it was for the source. */
  | { readonly kind: 'replaced'; readonly destinationIndex?: number }
  /** `importSince` left these packed entries out, and later runs do too until they change. */
  | { readonly kind: 'excluded'; readonly entries: Buffer };
