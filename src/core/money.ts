/** Whole nano-dollars, so that sums are exact. */
export type Money = number;

/** The largest limit or single charge. It keeps balances within the integers that a double holds. */
export const MAX_USD = 1_000_000;

export const fromUsd = (usd: number): Money => Math.round(usd * 1e9);

export const toUsd = (money: Money): number => money / 1e9;

/** `$0.30`, `$0.2914`, `$0.000045`: cents, and more digits only where they carry the amount. */
export function formatUsd(money: Money): string {
  const usd = toUsd(money);
  return `$${usd.toFixed(usd < 0.001 ? 9 : 4).replace(/(\.\d\d\d*?)0+$/, "$1")}`;
}
