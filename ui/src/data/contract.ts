/** What the page is told. server/page/shapes.py has the same types. */

/** Opaque, and stable across rebuilds of the store, so that it can stand in a URL. */
export type Id = string;
export type Direction = "up" | "down";
export type Status = "failed" | "running" | "stale" | "late" | "skipped" | "blocked";

/** Lists and trails give only its names. `Source.entities` gives the marks and counts too. */
export interface Entity {
  id: Id;
  kind: "dataset" | "job" | "dag";
  namespace: string;
  name: string;
  title: string;
  /** What stands before the title: a schema, a folder or a DAG. */
  context: string;
  type: string | null;
  status: Status | null;
  /** The DAG that a task belongs to. */
  dag: Id | null;
  columns: number;
  personal: boolean;
  gaps: boolean;
  /** How many neighbours it has on each side: the nodes that its arrows would lead to. */
  up: number;
  down: number;
}

/** A job wrote `target` from `source`. A job that only reads or only writes lacks one; a view has no job. */
export type Hop = [source: Id | null, job: Id | null, target: Id | null, isGuess: boolean];

/** Asks for the hops of up to `limit` jobs on one side of a node, and up to `limit` of each. */
export interface Reach {
  id: Id;
  direction: Direction;
  limit: number;
}

/** A column, or with null the whole dataset. */
export type Place = [dataset: Id, column: string | null];
export type Certainty = "direct" | "indirect" | "possible";

/** One step away from where a trail began. With no `end`, it ends at the job. */
export interface Link {
  start: Place;
  end: Place | null;
  job: Id | null;
  how: Certainty;
  masked: boolean;
  /** The source decides which rows the target has, as a filter does, rather than one column's values. */
  picks_rows: boolean;
}

export interface Trace {
  origins: Place[];
  up: Link[];
  down: Link[];
  entities: Entity[];
  /** The owners of the jobs and datasets downstream. */
  owners: Record<Id, string[]>;
  truncated: boolean;
  /** How many jobs off the trail have lineage that is incomplete. */
  other_jobs_with_gaps: number;
  /** How many jobs next to the trail the user may not see. */
  hidden_jobs: number;
}

export interface Cause {
  /** It keeps new data from arriving, unlike a schema change or a failed check. */
  blocks: boolean;
  entity: Entity;
  summary: string;
  time: string | null;
  run: Run | null;
}

export interface Diagnosis {
  causes: Cause[];
  /** The way from each cause to the dataset. */
  paths: Id[][];
  entities: Entity[];
  hidden_jobs: number;
}

export interface Run {
  id: string;
  job: string;
  label: string | null;
  state: string;
  started: string | null;
  ended: string | null;
  error: string | null;
  stack_trace: string | null;
  log_url: string | null;
}

export interface Column {
  name: string;
  type: string | null;
  description: string | null;
  tags: string[];
  personal: boolean;
}

export interface SchemaChange {
  time: string | null;
  added: string[];
  removed: string[];
  retyped: string[];
}

export interface Check {
  name: string;
  column: string | null;
  success: boolean;
  detail: string | null;
  time: string | null;
}

export interface Related {
  label: string;
  entities: Entity[];
  total: number;
}

export interface Details {
  entity: Entity;
  description: string | null;
  updated: string | null;
  facts: [label: string, value: string][];
  owners: string[];
  tags: string[];
  columns: Column[];
  schema_changes: SchemaChange[];
  checks: Check[];
  sql: { job: string; text: string }[];
  gaps: { job: string; message: string; subject: string | null }[];
  runs: Run[];
  related: Related[];
}

export interface Overview {
  datasets: number;
  jobs: number;
  /** A count that reaches this stopped there. */
  most_counted: number;
  /** What to draw until the user chooses something. */
  start: Id[];
  related: Related[];
  /** When an export was made. */
  exported: string | null;
}

export interface Hit {
  entity: Entity;
  column: string | null;
}

/** Where the page's answers come from: the server, or the data inside an exported file. */
export interface Source {
  overview(): Promise<Overview>;
  search(text: string): Promise<Hit[]>;
  locate(dag: string, task: string | null): Promise<Id>;
  neighbours(reaches: Reach[]): Promise<Hop[][]>;
  entities(ids: Id[]): Promise<Entity[]>;
  details(id: Id): Promise<Details>;
  columns(ids: Id[]): Promise<Record<Id, Column[]>>;
  trace(id: Id, column: string): Promise<Trace>;
  personalData(): Promise<Trace>;
  why(id: Id): Promise<Diagnosis>;
}

export class Refusal extends Error {
  constructor(
    readonly reason: "unknown" | "token" | "fault",
    message: string,
  ) {
    super(message);
  }
}
