import { Button, Group, Select, Tabs, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Database, Plus, RefreshCw, Trash2 } from "lucide-react";
import { useEffect, useState } from "react";
import { useNavigate } from "react-router";
import { api, bodyOf, keyed, type Shapes } from "@/api/client";
import { queries, useAction, useMay } from "@/api/queries";
import { useLiveRun } from "@/api/runs";
import { address, useAddress } from "@/ui/address";
import { ActionDialog } from "@/ui/forms";
import { Empty, Loaded } from "@/ui/Loaded";
import { Notice, Page, Panel } from "@/ui/Page";
import { StepProgress } from "@/ui/StepProgress";
import { When } from "@/ui/time";
import { AddDialog } from "./AddDialog";
import { Ask, Recent } from "./Ask";
import { OwnSql } from "./OwnSql";
import { ofSource, SAMPLE, sourcesQuery } from "./queries";
import { Tables } from "./Tables";
import { useText } from "./text";

export default function Data() {
  const [t, here, navigate, mayAdd] = [useText(), useAddress(), useNavigate(), useMay("admin")];
  const sources = useQuery(sourcesQuery);
  const names = sources.data?.map(({ name }) => name) ?? [];
  const [chosen, build] = [here.get("source") ?? names[0], here.get("build")];
  const source = sources.data?.find(({ name }) => name === chosen);
  const [isAdding, setAdding] = useState(false);
  const open = (name: string | null, run?: { id: string }) =>
    navigate(address("/data", { source: name, build: run?.id }));
  const sample = useAction((_, key) => bodyOf(api.POST("/api/data/sample", keyed(key))), {
    onDone: (run) => open(SAMPLE, run),
  });
  const adding = mayAdd && sources.data && (
    <Group gap="xs">
      {!names.includes(SAMPLE) && (
        <Button
          variant={names.length ? "default" : "filled"}
          loading={sample.isPending}
          onClick={() => sample.mutate()}
        >
          {t.addSample}
        </Button>
      )}
      <Button variant="default" leftSection={<Plus />} onClick={() => setAdding(true)}>
        {t.add}
      </Button>
    </Group>
  );
  const empty = (
    <Panel>
      <Empty icon={Database} title={t.noSources} hint={t.noSourcesHint}>
        {adding}
      </Empty>
    </Panel>
  );
  return (
    <Page title={t.title} about={t.about} actions={names.length > 0 && adding}>
      <Loaded query={sources} empty={empty}>
        {() => (
          <>
            <Group gap="sm">
              <Select
                aria-label={t.database}
                leftSection={<Database />}
                w={240}
                allowDeselect={false}
                searchable={names.length > 10}
                data={names}
                value={source?.name ?? null}
                onChange={(name) => open(name)}
              />
              {source && <Upkeep source={source} />}
            </Group>
            {build && <Build key={build} runId={build} />}
            {source?.builtAt ? (
              <Views key={source.name} source={source.name} />
            ) : (
              !build && (
                <Panel>
                  <Empty icon={Database} title={source ? t.notBuilt : t.noSuchSource(chosen ?? "")} />
                </Panel>
              )
            )}
          </>
        )}
      </Loaded>
      {isAdding && <AddDialog taken={names} onAdded={open} onClose={() => setAdding(false)} />}
    </Page>
  );
}

function Upkeep({ source: { name, dialect, builtAt } }: { source: Shapes["DataSource"] }) {
  const [t, here, navigate] = [useText(), useAddress(), useNavigate()];
  const [mayRefresh, mayRemove, [isRemoving, setRemoving]] = [useMay("operator"), useMay("admin"), useState(false)];
  const refresh = useAction(
    (_, key) => bodyOf(api.POST("/api/data/sources/{name}/refresh", { ...ofSource(name), ...keyed(key) })),
    {
      onDone: ({ id }) => here.set({ source: name, build: id }),
    },
  );
  return (
    <>
      <Text size="sm" c="dimmed" flex={1} className="nowrap">
        {dialect}
        {builtAt && (
          <>
            {` · ${t.built} `}
            <When at={builtAt} />
          </>
        )}
      </Text>
      {mayRefresh && (
        <Button
          size="xs"
          variant="default"
          leftSection={<RefreshCw />}
          loading={refresh.isPending}
          onClick={() => refresh.mutate()}
        >
          {t.refresh}
        </Button>
      )}
      {mayRemove && (
        <Button size="xs" variant="default" leftSection={<Trash2 />} onClick={() => setRemoving(true)}>
          {t.forget}
        </Button>
      )}
      {isRemoving && (
        <ActionDialog
          title={t.forgetTitle(name)}
          confirm={t.forget}
          danger
          act={() => api.DELETE("/api/data/sources/{name}", ofSource(name))}
          onDone={() => navigate("/data")}
          onClose={() => setRemoving(false)}
        >
          <Text>{t.forgetWarning}</Text>
        </ActionDialog>
      )}
    </>
  );
}

/** It goes once the catalogue is built. */
function Build({ runId }: { runId: string }) {
  const [t, { run }] = [useText(), useLiveRun(runId)];
  const isBuilt = run.data?.state === "finished";
  useEffect(() => {
    if (isBuilt) void queries.invalidateQueries({ queryKey: ["data"] });
  }, [isBuilt]);
  if (isBuilt) return null;
  return (
    <Loaded query={run}>
      {(loaded) => (
        <Notice tone={loaded.endedAt ? "bad" : "busy"}>
          <Text fw={600} mb={6} role="status">
            {loaded.endedAt ? t.buildFailed : t.building}
          </Text>
          {loaded.error && (
            <Text size="sm" mb="sm" className="prose">
              {loaded.error.message}
            </Text>
          )}
          <StepProgress run={loaded} />
        </Notice>
      )}
    </Loaded>
  );
}

function Views({ source }: { source: string }) {
  const [t, here, mayAsk] = [useText(), useAddress(), useMay("operator")];
  const views = { ask: t.ask, sql: t.ownSql, tables: t.tables };
  const view = here.oneOf("view", views) ?? "ask";
  const readOnly = (
    <Panel>
      <Empty title={t.readOnly} />
    </Panel>
  );
  return (
    <Tabs value={view} onChange={(chosen) => here.set({ source, view: chosen })} keepMounted={false}>
      <Tabs.List mb="md">
        {Object.entries(views).map(([value, label]) => (
          <Tabs.Tab key={value} value={value} fz="md">
            {label}
          </Tabs.Tab>
        ))}
      </Tabs.List>
      <Tabs.Panel value="ask" className="stacked">
        {mayAsk ? <Ask source={source} /> : readOnly}
        <Recent />
      </Tabs.Panel>
      <Tabs.Panel value="sql" className="stacked">
        {mayAsk ? <OwnSql source={source} /> : readOnly}
      </Tabs.Panel>
      <Tabs.Panel value="tables" className="stacked">
        <Tables source={source} />
      </Tabs.Panel>
    </Tabs>
  );
}
