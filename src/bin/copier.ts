import { serveCopier } from '../daemons/worker/copier.ts';

serveCopier();
