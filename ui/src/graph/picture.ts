/** Turns lineage into the cards and arrows to draw. Nothing here knows of positions. */
import type { Certainty, Column, Diagnosis, Direction, Entity, Hop, Id, Place, Status, Trace } from "../data/contract";
import { groupBy, placeKey } from "../data/paths";
import type { TaskMode } from "../view";
import type { Neighbourhood } from "./gather";

export interface Card {
  entity: Entity;
  /** The columns that it shows. Null where it is closed. */
  rows: Column[] | null;
  /** Columns on the followed path. */
  lit: ReadonlySet<string>;
  dimmed: boolean;
  /** Hops on each side that are drawn, and that are not. */
  shown: Record<Direction, number>;
  folded: Record<Direction, number>;
}

export type ArrowStyle = Certainty | "masked" | "plain" | "dimmed" | "cause";

export interface Arrow {
  source: Place;
  target: Place;
  style: ArrowStyle;
}

export interface Picture {
  cards: Card[];
  arrows: Arrow[];
  /** Datasets on the followed path that there was no room for. */
  leftOut: number;
}

const NONE = { up: 0, down: 0 };
const NO_COLUMNS: ReadonlySet<string> = new Set();
const WORST_FIRST: Status[] = ["failed", "running", "stale"];
const MOST_PATH_CARDS = 40;

function dagOf(tasks: Entity[], id: Id): Entity {
  const [first] = tasks as [Entity];
  return {
    ...first,
    id,
    kind: "dag",
    name: first.context,
    title: first.context,
    context: tasks.length === 1 ? "1 task" : `${tasks.length} tasks`,
    status: WORST_FIRST.find((status) => tasks.some((task) => task.status === status)) ?? null,
    gaps: tasks.some((task) => task.gaps),
    ...NONE,
  };
}

/** The pairs of nodes that a hop joins. `standIn` gives what is drawn for a job, if anything. */
function pairs([source, job, target]: Hop, standIn: (job: Id) => Id | null): [Id, Id][] {
  const chain = [source, job && standIn(job), target].filter((id) => id !== null);
  return chain.slice(1).map((id, index) => [chain[index] as Id, id]);
}

function countShown(hops: Hop[]): (entity: Entity) => Record<Direction, number> {
  const [bySource, byJob, byTarget] = [0, 1, 2].map((end) => groupBy(hops, (hop) => hop[end]));
  return ({ id, kind }) => {
    if (kind === "dataset") return { up: byTarget?.get(id)?.length ?? 0, down: bySource?.get(id)?.length ?? 0 };
    const distinct = (end: number) => new Set(byJob?.get(id)?.flatMap((hop) => hop[end] ?? [])).size;
    return { up: distinct(0), down: distinct(2) };
  };
}

export function tablePicture(
  { entities, hops }: Neighbourhood,
  tasks: TaskMode,
  keep: Id[],
  diagnosis: Diagnosis | null,
): Picture {
  const kept = new Set([...keep, ...(diagnosis?.causes.map((cause) => cause.entity.id) ?? [])]);
  const standIn = (job: Id) => {
    if (tasks === "shown" || kept.has(job)) return job;
    return tasks === "folded" ? (entities.get(job)?.dag ?? job) : null;
  };
  const drawn = [...groupBy(entities.values(), ({ id, kind }) => (kind === "job" ? standIn(id) : id))].flatMap(
    ([id, members]) => (id === null ? [] : [entities.get(id) ?? dagOf(members, id)]),
  );

  const joined = new Map(hops.flatMap((hop) => pairs(hop, standIn)).map((pair) => [JSON.stringify(pair), pair]));
  const causes = new Set(diagnosis?.hops.flatMap((hop) => pairs(hop, standIn)).map((pair) => JSON.stringify(pair)));
  const blamed = new Set([...kept, ...(diagnosis?.hops.flatMap((hop) => pairs(hop, standIn).flat()) ?? [])]);
  const readBackByItsDag = ([source, target]: [Id, Id]) =>
    !entities.has(target) && joined.has(JSON.stringify([target, source]));

  const shownOf = countShown(hops);
  return {
    cards: drawn.map((entity) => {
      const shown = shownOf(entity);
      const folded = { up: Math.max(entity.up - shown.up, 0), down: Math.max(entity.down - shown.down, 0) };
      return { entity, rows: null, lit: NO_COLUMNS, dimmed: !!diagnosis && !blamed.has(entity.id), shown, folded };
    }),
    arrows: [...joined]
      .filter(([, pair]) => pair[0] !== pair[1] && !readBackByItsDag(pair))
      .map(([key, [source, target]]) => ({
        source: [source, null],
        target: [target, null],
        style: !diagnosis ? "plain" : causes.has(key) ? "cause" : "dimmed",
      })),
    leftOut: 0,
  };
}

const STRONGEST_LAST: ArrowStyle[] = ["possible", "indirect", "masked", "direct"];

export function pathPicture({ origins, up, down, entities }: Trace): Picture {
  const all = new Map<string, Arrow>();
  // Alternating keeps the nearest of both sides where not all fit.
  const links = Array.from({ length: Math.max(up.length, down.length) }, (_, at) => [up[at], down[at]]).flat();
  for (const link of links) {
    const target = link?.target ?? (link?.job ? ([link.job, null] as Place) : null);
    if (!link || !target) continue;
    const style = link.masked && link.how === "direct" ? "masked" : link.how;
    const key = placeKey(link.source) + placeKey(target);
    const rival = all.get(key);
    if (!rival || STRONGEST_LAST.indexOf(rival.style) < STRONGEST_LAST.indexOf(style)) {
      all.set(key, { source: link.source, target, style });
    }
  }
  const places = groupBy([...origins, ...[...all.values()].flatMap((a) => [a.source, a.target])], ([id]) => id);
  const fitting = new Set([...places.keys()].slice(0, MOST_PATH_CARDS));
  return {
    cards: entities
      .filter(({ id }) => fitting.has(id))
      .map((entity) => {
        const lit = new Set(places.get(entity.id)?.flatMap(([, column]) => column ?? []));
        return { entity, rows: null, lit, dimmed: false, shown: NONE, folded: NONE };
      }),
    arrows: [...all.values()].filter(({ source: [from], target: [to] }) => fitting.has(from) && fitting.has(to)),
    leftOut: places.size - fitting.size,
  };
}

const MOST_ROWS = 14;

/** Gives each card its rows: the lit columns always, and for an open table as many others as fit. */
export function withRows(picture: Picture, columns: Map<Id, Column[]>, open: Id[]): Picture {
  const cards = picture.cards.map((card) => {
    const isOpen = open.includes(card.entity.id);
    if (!isOpen && !card.lit.size) return card;
    const schema = columns.get(card.entity.id) ?? [];
    const named = new Set(schema.map((column) => column.name));
    const unlisted = [...card.lit]
      .filter((name) => !named.has(name))
      .map((name) => ({ name, type: null, description: null, tags: [], personal: false }));
    let room = isOpen ? MOST_ROWS - card.lit.size : 0;
    const rows = [...schema, ...unlisted].filter((column) => card.lit.has(column.name) || room-- > 0);
    return { ...card, rows: rows.slice(0, 2 * MOST_ROWS) };
  });
  return { ...picture, cards };
}
