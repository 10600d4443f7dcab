// Talking to crfine.

export async function ask(route, body, signal) {
  const response = await fetch(route, { method: body ? "POST" : "GET", body, signal }).catch(error => {
    throw signal?.aborted ? error : new Error("crfine explore has stopped. Start it again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.headers.get("Content-Type") === "application/json" ? response.json() : response.blob();
}

// Answers that take less than this are quick enough to show during a drag.
const LIVE_MS = 250;

// Keeps the answer to a question that changes. One request at most is under way, and none waits:
// when it ends, the question is asked as it stands by then.
export class Latest {
  #wanted = null;
  #asked = null;
  #underWay = null;
  #quick = true;

  constructor(route, { answer, failure, busy = () => {} }) {
    Object.assign(this, { route, answer, failure, busy });
  }

  // A stale request is stopped if the new question is final, or if answers are too slow to be worth showing.
  want(question, final) {
    this.#wanted = JSON.stringify(question);
    if (this.#wanted === this.#asked) return;
    if (final || !this.#quick) this.#underWay?.abort();
    if (!this.#underWay) this.#run();
  }

  forget() {
    this.#wanted = this.#asked = null;
    this.#underWay?.abort();
  }

  async #run() {
    this.busy(true);
    while (this.#wanted !== this.#asked) {
      const { signal } = this.#underWay = new AbortController();
      const slow = setTimeout(() => {
        this.#quick = false;
        if (this.#wanted !== this.#asked) this.#underWay.abort();
      }, LIVE_MS), started = performance.now();
      try {
        const answer = await ask(this.route, this.#asked = this.#wanted, signal);
        signal.throwIfAborted();
        this.#quick = performance.now() - started < LIVE_MS;
        this.answer(answer);
      } catch (error) {
        if (signal.aborted) this.#asked = null;
        else this.failure(error);
      }
      clearTimeout(slow);
    }
    this.#underWay = null;
    this.busy(false);
  }
}
