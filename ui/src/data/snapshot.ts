/** Answers from the data inside an exported file. */
import { Refusal } from "./contract";
import type { Details, Diagnosis, Hit, Hop, Id, Link, Overview, Place, Reach, Source, Trace } from "./contract";
import { groupBy, walk } from "./paths";

export interface Snapshot {
  overview: Overview;
  details: Details[];
  hops: Hop[];
  links: Link[];
  personal: Place[];
  diagnoses: Record<Id, Diagnosis>;
}

const MOST_HITS = 30;

/** Lower is better: the name itself, its start, a part of it, a part of the full name. */
function rank({ entity, column }: Hit, words: string[]): number {
  const own = (column ?? entity.title).toLowerCase();
  const full = (column === null ? entity.name : `${entity.name}.${column}`).toLowerCase();
  const last = words.at(-1)?.split(".").at(-1) ?? "";
  if (!words.every((word) => full.includes(word)) || (column !== null && !own.includes(last))) return Infinity;
  const closeness = own === last ? 0 : own.startsWith(last) ? 2 : own.includes(last) ? 4 : 6;
  return closeness + (column === null ? 0 : 1);
}

export function snapshotSource(snapshot: Snapshot): Source {
  const details = new Map(snapshot.details.map((each) => [each.entity.id, each]));
  const entitiesOf = (ids: (Id | null | undefined)[]) =>
    [...new Set(ids)].flatMap((id) => (id && details.get(id)?.entity) || []);
  const [bySource, byJob, byTarget] = [0, 1, 2].map((end) => groupBy(snapshot.hops, (hop) => hop[end]));
  const names: Hit[] = snapshot.details.flatMap(({ entity, columns }) => [
    { entity, column: null },
    ...columns.map(({ name }) => ({ entity, column: name })),
  ]);

  function ifHeld<T>(id: Id, answer: (held: Details) => T): Promise<T> {
    const held = details.get(id);
    if (held) return Promise.resolve(answer(held));
    return Promise.reject(new Refusal(404, "This file does not hold it. Search for it, or export again."));
  }

  function hopsOf({ id, direction }: Reach, { entity }: Details): Hop[] {
    if (entity.kind === "dataset") return (direction === "up" ? byTarget : bySource)?.get(id) ?? [];
    const jobs = snapshot.details.filter((each) => each.entity.id === id || each.entity.dag === id);
    return jobs.flatMap((job) => byJob?.get(job.entity.id) ?? []);
  }

  function trace(origins: Place[], upToo: boolean): Trace {
    const [up, down] = [upToo ? walk(origins, snapshot.links, "up") : [], walk(origins, snapshot.links, "down")];
    const ends = [...up, ...down].flatMap(({ source, job, target }) => [source[0], job, target?.[0]]);
    const entities = entitiesOf([...origins.map(([id]) => id), ...ends]);
    const owners = Object.fromEntries(entities.map(({ id }) => [id, details.get(id)?.owners ?? []]));
    return { origins, up, down, entities, owners, truncated: false };
  }

  return {
    overview: () => Promise.resolve(snapshot.overview),
    search(text) {
      const words = text.toLowerCase().split(/\s+/);
      const ranked = names.map((hit) => ({ hit, rank: rank(hit, words) })).filter((each) => each.rank < Infinity);
      ranked.sort((one, other) => one.rank - other.rank);
      return Promise.resolve(ranked.slice(0, MOST_HITS).map(({ hit }) => hit));
    },
    locate: (dag) => ifHeld(`dag:${dag}`, ({ entity }) => entity.id),
    async neighbours(reaches) {
      const hops = await Promise.all(
        reaches.map((reach) => ifHeld(reach.id, (held) => hopsOf(reach, held).slice(0, reach.limit))),
      );
      return { hops, entities: entitiesOf([...reaches.map(({ id }) => id), ...hops.flat(2)]) };
    },
    details: (id) => ifHeld(id, (held) => held),
    columns: (ids) => Promise.resolve(Object.fromEntries(ids.map((id) => [id, details.get(id)?.columns ?? []]))),
    trace: (id, column) => ifHeld(id, () => trace([[id, column]], true)),
    personalData: () => Promise.resolve(trace(snapshot.personal, false)),
    why: (id) => ifHeld(id, ({ entity }) => snapshot.diagnoses[id] ?? { causes: [], hops: [], entities: [entity] }),
  };
}
