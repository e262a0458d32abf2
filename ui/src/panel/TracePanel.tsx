/** The answers for a followed column, and for all personal data. */
import { Columns3, Lock, ShieldAlert } from "lucide-react";
import { useMemo } from "react";
import type { Entity, Id, Link, Place, Trace } from "../data/contract";
import { arrivals, placeKey, type Arrival } from "../data/paths";
import { count, KindIcon, shortName } from "../marks";
import { focusOn, follow } from "../view";
import { Chips, EntityRow, Heading, HiddenJobs, List, Section } from "./parts";

type Entities = Map<Id, Entity>;

const jobsOf = (links: Link[], entities: Entities) =>
  [...new Set(links.map((link) => link.job))].flatMap((id) => (id && entities.get(id)) || []);

function useAnswers(trace: Trace) {
  return useMemo(() => {
    const entities: Entities = new Map(trace.entities.map((entity) => [entity.id, entity]));
    const down = arrivals(trace.origins, trace.down);
    const jobs = jobsOf(trace.down, entities);
    const affected = [...jobs.map((job) => job.id), ...down.map(({ place }) => place[0])];
    const owners = [...new Set(affected.flatMap((id) => trace.owners[id] ?? []))].sort();
    return { entities, down, up: arrivals(trace.origins, trace.up), jobs, owners };
  }, [trace]);
}

interface PlacesProps {
  title: string;
  items: (Partial<Arrival> & { place: Place })[];
  entities: Entities;
}

function Places({ title, items, entities }: PlacesProps) {
  return (
    <Section title={title} total={items.length}>
      <List items={items} textOf={({ place: [id, column] }) => `${entities.get(id)?.name}.${column ?? ""}`}>
        {({ place: [id, column], how, exposure }) => {
          const masked = exposure === "masked" && how === "direct";
          const entity = entities.get(id);
          const name = entity ? shortName(entity) : "";
          return (
            <button
              className="item"
              title={entity?.name}
              onClick={() => (column === null ? focusOn(id) : follow(id, column))}
            >
              {column === null && entity ? <KindIcon entity={entity} size={14} /> : <Columns3 size={14} />}
              <span className="grows">
                {column === null ? name : <span className="muted">{name}.</span>}
                <wbr />
                {column}
              </span>
              {how && (
                <span className={`badge ${masked ? "masked" : how}`}>
                  {masked && <Lock size={10} strokeWidth={3} />}
                  {masked ? "masked" : how}
                </span>
              )}
            </button>
          );
        }}
      </List>
    </Section>
  );
}

function Jobs({ title, jobs }: { title: string; jobs: Entity[] }) {
  return (
    <Section title={title} total={jobs.length}>
      <List items={jobs} textOf={(job) => job.name}>
        {(job) => <EntityRow entity={job} />}
      </List>
    </Section>
  );
}

function Limits({ trace, command }: { trace: Trace; command: string }) {
  return (
    <>
      {trace.truncated && (
        <p className="callout stale">
          This is a part of a longer answer. <code>airflow-lineage {command}</code> gives all of it.
        </p>
      )}
      {trace.other_jobs_with_gaps > 0 && (
        <p className="footnote">
          The lineage of {count(trace.other_jobs_with_gaps, "other job")} has gaps, which could hide a use.
        </p>
      )}
      <HiddenJobs number={trace.hidden_jobs} side="downstream" />
    </>
  );
}

export function ColumnPanel({ trace, origin: [id, column] }: { trace: Trace; origin: Place }) {
  const { entities, jobs, owners, ...sides } = useAnswers(trace);
  const isOther = ({ place }: Arrival) => placeKey(place) !== placeKey([id, column]);
  const [up, down] = [sides.up.filter(isOther), sides.down.filter(isOther)];
  const into = trace.up.filter(({ start }) => placeKey(start) === placeKey([id, column]));
  const writers = jobsOf(into, entities);
  const datasets = new Set(down.map(({ place }) => place[0])).size;
  const columns = down.filter(({ place }) => place[1] !== null).length;
  return (
    <>
      <Heading
        kicker={
          <>
            <Columns3 size={14} /> column
          </>
        }
        title={column ?? ""}
      >
        <p className="muted">{entities.get(id)?.name}</p>
        <p className="callout">
          {down.length || jobs.length ? (
            <>
              A change to it reaches <b>{count(columns, "column")}</b>, <b>{count(datasets, "dataset")}</b> and{" "}
              <b>{count(jobs.length, "task")}</b>.
            </>
          ) : (
            "No job that you can see reports a use of it."
          )}
        </p>
        <Limits trace={trace} command="impact" />
      </Heading>
      <Places title="What would break" items={down} entities={entities} />
      <Jobs title="Tasks affected" jobs={jobs} />
      <Chips title="Owners to tell" names={owners} />
      <Jobs title="Written by" jobs={writers} />
      <Places title="Comes from" items={up} entities={entities} />
    </>
  );
}

export function PersonalDataPanel({ trace }: { trace: Trace }) {
  const { entities, down, jobs, owners } = useAnswers(trace);
  const groups: [string, Arrival[]][] = [
    ["Copied unmasked", down.filter(({ exposure }) => exposure === "clear")],
    ["May hold it", down.filter(({ exposure }) => exposure === "possible")],
    ["Masked", down.filter(({ exposure }) => exposure === "masked")],
  ];
  return (
    <>
      <Heading
        kicker={
          <>
            <ShieldAlert size={14} /> personal data
          </>
        }
        title="Where it has flowed"
      >
        <Limits trace={trace} command="pii" />
      </Heading>
      <Places
        title="Tagged pii, or named like it"
        items={trace.origins.map((place) => ({ place }))}
        entities={entities}
      />
      {groups.map(([title, items]) => (
        <Places key={title} title={title} items={items.map(({ place }) => ({ place }))} entities={entities} />
      ))}
      <Jobs title="Tasks that handle it" jobs={jobs} />
      <Chips title="Owners" names={owners} />
    </>
  );
}
