import type { Reservation, Reserved } from "../budget/ledger.ts";
import type { Books } from "./books.ts";

/** A gateway asks again several times within this, so only one that is gone loses its place. */
const PLACE_MS = 1000;

/** Each gateway keeps its own queues, and the store keeps the first of each, so that no gateway's calls starve. */
export async function olderWaiters(books: Books, { waiter, since = books.now }: Reservation): Promise<Set<string>> {
  const isOlder = (other: { owner: string; since: number }) =>
    other.owner !== waiter && (other.since < since || (other.since === since && other.owner < waiter));
  return new Set((await books.waiters()).filter(isOlder).map(({ balanceId }) => balanceId));
}

/** Records that the call waits, or gives up its place. */
export async function keepPlace(books: Books, reservation: Reservation, answer: Reserved): Promise<void> {
  const { waiter: owner, since = books.now, optional } = reservation;
  const waitsFor = answer.verdict === "wait" && !optional ? answer.balance.id : undefined;
  const mine = { owner, since };
  const others = (await books.waiters()).filter((other) => other.owner !== owner || other.since !== mine.since);
  const inQueue = (other: (typeof others)[number]) => other.owner === owner && other.balanceId === waitsFor;
  if (waitsFor === undefined) books.news.add("freed");
  if (waitsFor === undefined || reservation.isQueued(waitsFor)) return books.setWaiters(others);
  books.setWaiters([
    ...others.filter((other) => !inQueue(other)),
    { ...mine, balanceId: waitsFor, expiresAt: books.now + PLACE_MS },
  ]);
}
