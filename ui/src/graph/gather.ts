/** Collects the part of the lineage graph that a view shows. */
import type { Direction, Entity, Hop, Id, Reach, Source } from "../data/contract";
import { MOST_NEIGHBOURS } from "../view";

export interface Neighbourhood {
  entities: Map<Id, Entity>;
  hops: Hop[];
}

const FIRST_HOPS = 10;
const HOPS_OF_A_DAG = 80;
const DEEPEST = 4;
/** The first view stops growing here; the rest waits behind its "+" buttons. */
const NODE_BUDGET = 48;
const BOTH_WAYS: Direction[] = ["up", "down"];

export const nextLimit = (shown: number) => Math.min(shown + 2 * FIRST_HOPS, MOST_NEIGHBOURS);

export async function gather(source: Source, start: Id[], grown: Reach[]): Promise<Neighbourhood> {
  const known = new Map<Id, Entity>();
  const entities = new Map<Id, Entity>();
  const hops = new Map<string, Hop>();
  const show = (id: Id | null) => {
    const entity = id && known.get(id);
    if (entity && entity.kind !== "dag") entities.set(id, entity);
  };

  async function add(reaches: Reach[], budget: number): Promise<Reach[]> {
    if (!reaches.length) return [];
    const answer = await source.neighbours(reaches);
    for (const entity of answer.entities) known.set(entity.id, entity);
    return reaches.flatMap(({ id, direction }, index) => {
      if (entities.size >= budget) return [];
      show(id);
      return (answer.hops[index] ?? []).flatMap((hop) => {
        hops.set(JSON.stringify(hop), hop);
        hop.forEach(show);
        const next = direction === "up" ? hop[0] : hop[2];
        return next && known.get(next)?.[direction] ? [{ id: next, direction, limit: FIRST_HOPS }] : [];
      });
    });
  }

  const asked = new Set<string>();
  const isNew = ({ id, direction }: Reach) => !asked.has(direction + id) && asked.add(direction + id);
  let frontier = start.flatMap((id) =>
    BOTH_WAYS.map((direction) => ({ id, direction, limit: id.startsWith("dag:") ? HOPS_OF_A_DAG : FIRST_HOPS })),
  );
  for (let depth = 0; depth < DEEPEST && entities.size < NODE_BUDGET; depth++) {
    frontier = await add(frontier.filter(isNew), depth ? NODE_BUDGET : Infinity);
  }
  await add(grown, Infinity);
  return { entities, hops: [...hops.values()] };
}
