import type { Certainty, Link, Place } from "./contract";

/** Producers disagree on the letter case of columns. */
export const placeKey = ([id, column]: Place): string => (column === null ? id : `${id}.${column.toLowerCase()}`);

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

/** The links that can be reached from `origins`, nearest first. */
export function walk(origins: Place[], links: Link[]): Link[] {
  const byStart = groupBy(links, (link) => placeKey(link.start));
  const reached = new Set(origins.map(placeKey));
  const found: Link[] = [];
  for (const key of reached) {
    for (const link of byStart.get(key) ?? []) {
      found.push(link);
      if (link.end) reached.add(placeKey(link.end));
    }
  }
  return found;
}

/** A path is as weak as its weakest link, and a place has the grade of its strongest path. */
function grades<T>(origins: Place[], links: Link[], strongestFirst: T[], gradeOf: (link: Link) => T | null) {
  const found = new Map<string, { place: Place; grade: T }>();
  strongestFirst.forEach((grade, rank) => {
    const allowed = new Set<T | null>(strongestFirst.slice(0, rank + 1));
    const usable = links.filter((link) => allowed.has(gradeOf(link)));
    for (const { end } of walk(origins, usable)) {
      if (end && !found.has(placeKey(end))) found.set(placeKey(end), { place: end, grade });
    }
  });
  return found;
}

export type Exposure = "clear" | "possible" | "masked";

export interface Arrival {
  place: Place;
  how: Certainty;
  /** How much of the origin's values can be read there. Null where none get there. */
  exposure: Exposure | null;
}

export const SUREST_FIRST: Certainty[] = ["direct", "indirect", "possible"];

function exposureOf({ how, masked }: Link): Exposure | null {
  if (how === "indirect") return null;
  return masked ? "masked" : how === "possible" ? "possible" : "clear";
}

export function arrivals(origins: Place[], links: Link[]): Arrival[] {
  const exposures = grades<Exposure>(origins, links, ["clear", "possible", "masked"], exposureOf);
  return [...grades(origins, links, SUREST_FIRST, (link) => link.how)].map(([key, { place, grade }]) => ({
    place,
    how: grade,
    exposure: exposures.get(key)?.grade ?? null,
  }));
}
