import { ActionIcon, Anchor, Button, Checkbox, Group, Select } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { FlaskConical, Play, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { api, bodyOf, keyed, type Shapes } from "@/api/client";
import { flowsQuery, POLL_MS, useAction, useMay } from "@/api/queries";
import { count, duration } from "@/text/format";
import { useWords } from "@/text/words";
import { useAddress } from "@/ui/address";
import { DataTable } from "@/ui/DataTable";
import { Empty, Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { StateBadge } from "@/ui/states";
import { When } from "@/ui/time";
import { AddDialog, BatchDialog, CaseView, RemoveDialog } from "./dialogs";
import { useText } from "./text";
import { batchLook, caseLook } from "./verdicts";

export default function Cases() {
  const [t, words, here, flows] = [useText(), useWords(), useAddress(), useQuery(flowsQuery)];
  const names = flows.data?.map(({ name }) => name).filter((name) => !name.endsWith(" (test cases)")) ?? [];
  const flow = here.get("flow") ?? names[0];
  return (
    <Page title={t.title} about={t.about}>
      <Loaded query={flows}>
        {(all) =>
          flow ? (
            <>
              <Select
                label={words.flow}
                maw={380}
                searchable
                selectFirstOptionOnChange
                allowDeselect={false}
                data={[...new Set([...names, flow])]}
                value={flow}
                onChange={(chosen) => here.set({ flow: chosen })}
              />
              <OfFlow
                key={flow}
                flow={flow}
                isStartable={all.some(({ name, startable }) => name === flow && startable)}
              />
            </>
          ) : (
            <Panel>
              <Empty icon={FlaskConical} title={t.noFlows} />
            </Panel>
          )
        }
      </Loaded>
    </Page>
  );
}

function OfFlow({ flow, isStartable }: { flow: string; isStartable: boolean }) {
  const [t, words, here, navigate, mayAct] = [useText(), useWords(), useAddress(), useNavigate(), useMay("operator")];
  const params = { query: { flow } };
  const cases = useQuery({ queryKey: ["cases", flow], queryFn: () => bodyOf(api.GET("/api/cases", { params })) });
  const batches = useQuery({
    queryKey: ["batches", flow],
    queryFn: () => bodyOf(api.GET("/api/batches", { params })),
    refetchInterval: ({ state }) => !!state.data?.some((batch) => !batch.endedAt) && POLL_MS,
  });
  const [ticked, setTicked] = useState<string[]>([]);
  const chosen = ticked.filter((name) => cases.data?.some((each) => each.name === name));
  const [dialog, setDialog] = useState<"add" | "batch" | { remove: string }>();
  const [close, opened] = [() => setDialog(undefined), here.get("case")];
  const run = useAction(
    (cases: string[], key) => bodyOf(api.POST("/api/batches", { body: { flow, cases }, ...keyed(key) })),
    {
      onDone: ({ id }) => navigate(`/batches/${id}`),
    },
  );
  // A verdict on a case that has since been deleted or replaced says nothing of the one that has its name now.
  const results = batches.data
    ?.flatMap((batch) => batch.cases)
    .filter(({ verdict, current }) => current && verdict !== "not_run");
  const latest = new Map(results?.toReversed().map((result) => [result.name, caseLook(result)]));
  const actions = mayAct && (
    <>
      <Button size="xs" variant="default" leftSection={<Plus />} onClick={() => setDialog("add")}>
        {t.add}
      </Button>
      {!!cases.data?.length && (
        <>
          <Button size="xs" variant="default" onClick={() => setDialog("batch")}>
            {t.runWith}
          </Button>
          <Button size="xs" leftSection={<Play />} loading={run.isPending} onClick={() => run.mutate(chosen)}>
            {chosen.length ? t.runChosen(chosen.length) : t.runAll}
          </Button>
        </>
      )}
    </>
  );
  return (
    <>
      <Panel title={t.cases} actions={actions}>
        <Loaded query={cases} empty={<Empty icon={FlaskConical} title={t.noCases} hint={t.noCasesHint} />}>
          {(rows) => (
            <DataTable
              label={t.cases}
              rows={rows}
              rowKey={(each) => each.name}
              minWidth={560}
              opens
              columns={[
                {
                  title: words.name,
                  width: "35%",
                  cell: ({ name }) => (
                    <Group gap="sm" wrap="nowrap">
                      {mayAct && (
                        <Checkbox
                          size="xs"
                          aria-label={t.choose(name)}
                          checked={chosen.includes(name)}
                          onChange={({ target }) =>
                            setTicked(target.checked ? [...chosen, name] : chosen.filter((each) => each !== name))
                          }
                        />
                      )}
                      <Anchor
                        component={Link}
                        to={here.with({ flow, case: name })}
                        preventScrollReset
                        fw={500}
                        truncate
                      >
                        {name}
                      </Anchor>
                    </Group>
                  ),
                },
                {
                  title: t.last,
                  cell: ({ name }) => [latest.get(name)].map((look) => look && <StateBadge key={name} look={look} />),
                },
                {
                  title: t.expects,
                  cell: ({ expects }) =>
                    expects.map((each) => (each === "path" ? t.path : words.output)).join(" + ") || t.finishing,
                },
                { title: t.calls, numeric: true, cell: (each) => count(each.calls) },
                mayAct && {
                  title: words.actions,
                  numeric: true,
                  cell: ({ name }) => (
                    <ActionIcon
                      size="sm"
                      variant="subtle"
                      color="gray"
                      aria-label={t.removeTitle(name)}
                      onClick={() => setDialog({ remove: name })}
                    >
                      <Trash2 />
                    </ActionIcon>
                  ),
                },
              ]}
            />
          )}
        </Loaded>
      </Panel>
      <Panel title={t.batches}>
        <Loaded query={batches} empty={<Empty title={t.noBatches} />}>
          {(rows) => <Batches batches={rows} />}
        </Loaded>
      </Panel>
      {dialog === "add" && <AddDialog flow={flow} takesInput={isStartable} onClose={close} />}
      {dialog === "batch" && <BatchDialog flow={flow} cases={chosen} onClose={close} />}
      {typeof dialog === "object" && <RemoveDialog flow={flow} name={dialog.remove} onClose={close} />}
      {opened && <CaseView flow={flow} name={opened} onClose={() => here.set({ case: null })} />}
    </>
  );
}

function Batches({ batches }: { batches: Shapes["Batch"][] }) {
  const [t, words] = [useText(), useWords()];
  return (
    <DataTable
      label={t.batches}
      rows={batches}
      rowKey={(batch) => batch.id}
      minWidth={560}
      opens
      columns={[
        {
          title: words.created,
          cell: (batch) => (
            <Anchor component={Link} to={`/batches/${batch.id}`} fw={500}>
              <When at={batch.createdAt} />
            </Anchor>
          ),
        },
        { title: words.state, cell: (batch) => <StateBadge look={batchLook(batch)} /> },
        { title: words.version, cell: (batch) => <span className="mono faint">{batch.version.slice(0, 8)}</span> },
        { title: t.mode, cell: (batch) => (batch.live ? t.real : t.offline) },
        {
          title: t.passed,
          numeric: true,
          cell: (batch) => `${count(batch.counts.passed ?? 0)} / ${count(batch.cases.length)}`,
        },
        { title: words.duration, numeric: true, cell: (batch) => duration(batch.durationSeconds) },
      ]}
    />
  );
}
