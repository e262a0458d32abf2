import type { Certainty, Direction, Link, Place } from "./contract";

export const placeKey = (place: Place): string => JSON.stringify(place);

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export const nearEnd = (link: Link, direction: Direction) => (direction === "down" ? link.source : link.target);
export const farEnd = (link: Link, direction: Direction) => (direction === "down" ? link.target : link.source);

/** The links that can be reached from `origins`, nearest first. */
export function walk(origins: Place[], links: Link[], direction: Direction): Link[] {
  const byDataset = groupBy(links, (link) => nearEnd(link, direction)?.[0]);
  const seen = new Set(origins.map(placeKey));
  const found = new Set<Link>();
  const queue = [...origins];
  for (const [dataset, column] of queue) {
    for (const link of byDataset.get(dataset) ?? []) {
      const nearColumn = nearEnd(link, direction)?.[1];
      if (column !== null && nearColumn !== null && nearColumn !== column) continue;
      found.add(link);
      const next = farEnd(link, direction);
      if (next && !seen.has(placeKey(next))) {
        seen.add(placeKey(next));
        queue.push(next);
      }
    }
  }
  return [...found];
}

export interface Arrival {
  place: Place;
  /** The surest way in which it is reached. */
  how: Certainty;
  /** No value gets there unmasked. */
  masked: boolean;
}

const SUREST_FIRST: Certainty[] = ["direct", "indirect", "possible"];

export function arrivals(origins: Place[], links: Link[], direction: Direction): Arrival[] {
  const reachedBy = (allowed: (link: Link) => boolean) =>
    walk(origins, links.filter(allowed), direction)
      .map((link) => farEnd(link, direction))
      .filter((place) => place !== null);
  const inTheClear = new Set(reachedBy((link) => !link.masked && link.how !== "indirect").map(placeKey));
  const known = new Set(origins.map(placeKey));
  const found: Arrival[] = [];
  SUREST_FIRST.forEach((how, rank) => {
    for (const place of reachedBy((link) => SUREST_FIRST.indexOf(link.how) <= rank)) {
      const key = placeKey(place);
      if (!known.has(key)) found.push({ place, how, masked: how === "direct" && !inTheClear.has(key) });
      known.add(key);
    }
  });
  return found;
}
