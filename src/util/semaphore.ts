/** An amount that users take turns at, first come first served. One that wants more than all of it runs alone. */
export class Semaphore {
  readonly #total: number;
  readonly #waiting: { amount: number; admit(): void }[] = [];
  #used = 0;

  constructor(total: number) {
    this.#total = total;
  }

  async runWith<Result>(amount: number, work: () => Promise<Result>): Promise<Result> {
    await new Promise<void>((admit) => {
      this.#waiting.push({ amount, admit });
      this.#admitSome();
    });
    try {
      return await work();
    } finally {
      this.#used -= amount;
      this.#admitSome();
    }
  }

  #admitSome(): void {
    for (let next; (next = this.#waiting[0]) && (this.#used === 0 || this.#used + next.amount <= this.#total);) {
      this.#waiting.shift();
      this.#used += next.amount;
      next.admit();
    }
  }
}
