/** Loads all that the canvas shows for a view. */
import type { Diagnosis, Id, Source, Trace } from "../data/contract";
import type { View } from "../view";
import { gather } from "./gather";
import { draw, type Drawing } from "./layout";
import { pathPicture, tablePicture, withRows, type Picture } from "./picture";
import { fontsLoaded } from "./sizes";

export interface Scene {
  /** Changes when the graph is a different one, rather than the same one grown. */
  subject: string;
  /** What the graph is drawn around. Null on the overview. */
  focus: Id | null;
  drawing: Drawing;
  trace: Trace | null;
  diagnosis: Diagnosis | null;
  leftOut: number;
}

async function traceOf(source: Source, view: View): Promise<Trace | null> {
  if (view.question === "personal") return source.personalData();
  return view.selected && view.column !== null ? source.trace(view.selected, view.column) : null;
}

async function tables(source: Source, view: View, focus: Id | null, diagnosis: Diagnosis | null): Promise<Picture> {
  const found = await gather(source, focus ? [focus] : (await source.overview()).start, view.grown);
  if (diagnosis) {
    for (const entity of diagnosis.entities) found.entities.set(entity.id, entity);
    found.hops = [...new Map([...found.hops, ...diagnosis.hops].map((hop) => [JSON.stringify(hop), hop])).values()];
  }
  return tablePicture(
    found,
    view.tasks,
    [diagnosis ? view.selected : focus].filter((id) => id !== null),
    diagnosis,
  );
}

export async function loadScene(source: Source, view: View): Promise<Scene> {
  const [focus, trace, diagnosis] = await Promise.all([
    view.node ?? (view.dag ? source.locate(view.dag, view.task) : null),
    traceOf(source, view),
    view.question === "why" && view.selected ? source.why(view.selected) : null,
    fontsLoaded(),
  ]);
  const picture = trace ? pathPicture(trace) : await tables(source, view, focus, diagnosis);
  const withColumns = picture.cards
    .filter(({ entity, lit }) => lit.size || view.open.includes(entity.id))
    .map(({ entity }) => entity.id);
  const columns = withColumns.length ? await source.columns(withColumns) : {};
  return {
    subject: JSON.stringify(trace ? [view.selected, view.column] : [focus, view.tasks, diagnosis && view.selected]),
    focus,
    drawing: draw(withRows(picture, new Map(Object.entries(columns)), view.open)),
    trace,
    diagnosis,
    leftOut: picture.leftOut,
  };
}
