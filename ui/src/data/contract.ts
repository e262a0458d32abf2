/** What the page is told. server/page/shapes.py has the same types. */

/** Opaque, and stable across rebuilds of the store, so that it can stand in a URL. */
export type Id = string;
export type Direction = "up" | "down";
export type Status = "failed" | "running" | "stale";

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
  /** How many hops it has on each side. */
  up: number;
  down: number;
}

/** A job wrote `target` from `source`. A job that only reads or only writes lacks one; a view has no job. */
export type Hop = [source: Id | null, job: Id | null, target: Id | null];

export interface Reach {
  id: Id;
  direction: Direction;
  limit: number;
}

export interface Neighbours {
  entities: Entity[];
  /** One list for each `Reach` that was asked for. */
  hops: Hop[][];
}

/** A column, or with null the whole dataset. */
export type Place = [dataset: Id, column: string | null];
export type Certainty = "direct" | "indirect" | "possible";

export interface Link {
  source: Place;
  target: Place | null;
  job: Id | null;
  how: Certainty;
  masked: boolean;
}

export interface Trace {
  origins: Place[];
  up: Link[];
  down: Link[];
  entities: Entity[];
  /** The owners of the jobs and datasets downstream. */
  owners: Record<Id, string[]>;
  truncated: boolean;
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
  /** The way from the causes to the dataset. */
  hops: Hop[];
  entities: Entity[];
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
  time: string;
  added: string[];
  removed: string[];
  retyped: string[];
}

export interface Check {
  name: string;
  column: string | null;
  success: boolean;
  detail: string | null;
  time: string;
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
  neighbours(reaches: Reach[]): Promise<Neighbours>;
  details(id: Id): Promise<Details>;
  columns(ids: Id[]): Promise<Record<Id, Column[]>>;
  trace(id: Id, column: string): Promise<Trace>;
  personalData(): Promise<Trace>;
  why(id: Id): Promise<Diagnosis>;
}

export class Refusal extends Error {
  constructor(
    /** The HTTP status, or 0 where the server gave no answer. */
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}
