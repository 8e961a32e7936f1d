import { Anchor, Badge, Button, SegmentedControl, SimpleGrid, Text, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { CalendarClock, FlaskConical, Pencil, Play, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link, useNavigate, useParams } from "react-router";
import { api, bodyOf, type Shapes } from "@/api/client";
import { FIRST_TEXT, flowQuery, POLL_MS, useMay, versionQuery } from "@/api/queries";
import { FlowGraph } from "@/graph/FlowGraph";
import { useWords } from "@/text/words";
import { address, flowAddress, useAddress } from "@/ui/address";
import { DataTable } from "@/ui/DataTable";
import { ActionDialog } from "@/ui/forms";
import { Empty, Loaded } from "@/ui/Loaded";
import { Notice, Page, Panel } from "@/ui/Page";
import { RunTable } from "@/ui/RunTable";
import { When } from "@/ui/time";
import { Value } from "@/ui/Value";
import { StartDialog } from "./StartDialog";
import { useText } from "./text";

type Flow = Shapes["Flow"];

export default function FlowPage() {
  const { name = "" } = useParams();
  return <Loaded query={useQuery(flowQuery(name))}>{(flow) => <FlowView flow={flow} />}</Loaded>;
}

function FlowView({ flow }: { flow: Flow }) {
  const [t, here, mayStart, mayEdit] = [useText(), useAddress(), useMay("operator"), useMay("admin")];
  const [dialog, setDialog] = useState<"start" | "purge">();
  const [version, revision] = [here.get("version"), here.get("revision")];
  const isCurrent = version === flow.version && (!revision || revision === currentRevision(flow));
  const older = isCurrent ? undefined : version;
  const close = () => setDialog(undefined);
  return (
    <Page
      title={flow.name}
      trail={[{ to: "/flows", label: t.title }]}
      badge={
        <Badge variant="default" tt="none" fw={500}>
          {flow.editable ? "YAML" : flow.startable ? t.python : t.elsewhere}
        </Badge>
      }
      actions={
        <>
          {mayStart && flow.startable && !older && (
            <Button leftSection={<Play />} onClick={() => setDialog("start")}>
              {t.start}
            </Button>
          )}
          {mayEdit && flow.editable && (
            <Button
              component={Link}
              to={address("/editor", { flow: flow.name, version: older, revision: older && revision })}
              variant="default"
              leftSection={<Pencil />}
            >
              {t.edit}
            </Button>
          )}
          <Button
            component={Link}
            to={address("/cases", { flow: flow.name })}
            variant="default"
            leftSection={<FlaskConical />}
          >
            {t.cases}
          </Button>
          {mayEdit && (
            <Button variant="default" leftSection={<Trash2 />} onClick={() => setDialog("purge")}>
              {t.purge}
            </Button>
          )}
        </>
      }
    >
      {flow.problem && (
        <Notice tone="bad" role="alert">
          <span className="prose">
            {t.unusableHere} {flow.problem}
          </span>
        </Notice>
      )}
      {flow.renamedTo && (
        <Notice tone="waiting">
          <Anchor component={Link} to={flowAddress(flow.renamedTo)}>
            {t.renamed(flow.renamedTo)}
          </Anchor>
        </Notice>
      )}
      {older && (
        <Notice
          tone="waiting"
          actions={
            <Anchor component={Link} to={here.with({ version: null, revision: null })}>
              {t.toCurrent}
            </Anchor>
          }
        >
          {t.older(older.slice(0, 8))}
        </Notice>
      )}
      {older ? <OlderDefinition version={older} revision={revision} /> : <Definition {...flow} />}
      <SimpleGrid cols={{ base: 1, lg: 2 }} style={{ alignItems: "start" }}>
        <Versions flow={flow} />
        <Schedules flow={flow} />
      </SimpleGrid>
      <RecentRuns flow={flow.name} />
      {dialog === "start" && <StartDialog name={flow.name} onClose={close} />}
      {dialog === "purge" && <PurgeDialog name={flow.name} onClose={close} />}
    </Page>
  );
}

/** Several saves may share a version. A flow that is as its file has it has no revision in the list. */
function currentRevision(flow: Flow): string {
  return flow.versions.some((row) => row.revision === flow.revision) ? flow.revision : FIRST_TEXT;
}

function OlderDefinition({ version, revision }: { version: string; revision?: string }) {
  return <Loaded query={useQuery(versionQuery(version, revision))}>{(loaded) => <Definition {...loaded} />}</Loaded>;
}

function Definition({ version, steps, source }: Pick<Flow, "version" | "steps" | "source">) {
  const [t, here] = [useText(), useAddress()];
  const view = source && here.get("view") === "yaml" ? "yaml" : "graph";
  const views = [
    { value: "graph", label: t.graph },
    { value: "yaml", label: "YAML" },
  ];
  return (
    <Panel
      title={t.graph}
      padded={view === "yaml"}
      actions={
        source && (
          <SegmentedControl
            size="xs"
            aria-label={t.graph}
            data={views}
            value={view}
            onChange={(chosen) => here.set({ view: chosen })}
          />
        )
      }
    >
      {view === "yaml" ? <Value value={source} /> : <FlowGraph key={version} steps={steps} />}
    </Panel>
  );
}

function Versions({ flow }: { flow: Flow }) {
  const [t, words, here] = [useText(), useWords(), useAddress()];
  return (
    <Panel title={t.versions}>
      {flow.versions.length ? (
        <div style={{ maxHeight: 260, overflowY: "auto" }}>
          <DataTable
            label={t.versions}
            rows={flow.versions}
            opens
            columns={[
              {
                title: words.version,
                cell: ({ version, revision }) => (
                  <>
                    <Anchor component={Link} to={here.with({ version, revision: revision ?? FIRST_TEXT })}>
                      <span className="mono">{version.slice(0, 8)}</span>
                    </Anchor>
                    {version === flow.version && (revision ?? FIRST_TEXT) === currentRevision(flow) && (
                      <Badge size="sm" variant="light" tt="none" ml="xs">
                        {t.current}
                      </Badge>
                    )}
                  </>
                ),
              },
              { title: t.savedBy, cell: (row) => row.savedBy },
              { title: words.created, numeric: true, cell: (row) => <When at={row.createdAt} /> },
            ]}
          />
        </div>
      ) : (
        <Empty title={t.noVersions} />
      )}
    </Panel>
  );
}

function Schedules({ flow }: { flow: Flow }) {
  const [t, words] = [useText(), useWords()];
  return (
    <Panel title={t.schedules}>
      {flow.schedules.length ? (
        <DataTable
          label={t.schedules}
          rows={flow.schedules}
          columns={[
            { title: "Cron", cell: (row) => <span className="mono nowrap">{row.cron}</span> },
            { title: t.timezone, cell: (row) => row.timezone },
            {
              title: words.input,
              width: "30%",
              cell: (row) => (
                <span className="mono" title={JSON.stringify(row.input)}>
                  {JSON.stringify(row.input)}
                </span>
              ),
            },
            { title: t.nextRun, numeric: true, cell: (row) => <When at={row.nextAt} /> },
          ]}
        />
      ) : (
        <Empty icon={CalendarClock} title={t.noSchedules} />
      )}
    </Panel>
  );
}

function RecentRuns({ flow }: { flow: string }) {
  const [t, words] = [useText(), useWords()];
  const runs = useQuery({
    queryKey: ["recent runs", flow],
    queryFn: () => bodyOf(api.GET("/api/runs", { params: { query: { flow, limit: 8 } } })),
    refetchInterval: POLL_MS,
  });
  return (
    <Panel
      title={t.recent}
      actions={
        <Anchor component={Link} to={address("/runs", { flow })}>
          {words.all}
        </Anchor>
      }
    >
      <Loaded query={runs} empty={<Empty title={t.noRuns} />}>
        {(rows) => <RunTable runs={rows} />}
      </Loaded>
    </Panel>
  );
}

function PurgeDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const [t, navigate] = [useText(), useNavigate()];
  const [confirm, setConfirm] = useState("");
  const act = () => api.DELETE("/api/flows/{name}", { params: { path: { name }, query: { confirm } } });
  return (
    <ActionDialog
      title={t.purgeTitle(name)}
      confirm={t.purge}
      danger
      disabled={confirm !== name}
      act={act}
      onDone={() => navigate("/flows")}
      onClose={onClose}
    >
      <Text>{t.purgeWarning}</Text>
      <TextInput
        label={t.typeName}
        data-autofocus
        autoComplete="off"
        value={confirm}
        onChange={({ target }) => setConfirm(target.value)}
      />
    </ActionDialog>
  );
}
