import { Button, Checkbox, Group } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { api } from "@/api/client";
import { flowsQuery, usePaged } from "@/api/queries";
import type { Pair } from "@/text/language";
import { useWords } from "@/text/words";
import { useAddress } from "@/ui/address";
import { LoadMore } from "@/ui/DataTable";
import { Filter } from "@/ui/filters";
import { Empty, Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { choices, RUN_STATES, TASK_STATUSES, WAITS } from "@/ui/states";
import { summaryQuery } from "../overview/queries";
import { RetryAll, TaskTable } from "./TaskTable";
import { useText } from "./text";

const WAITING_OR_NOT = { nothing: { ...RUN_STATES.running, label: ["Not waiting", "未在等待"] as Pair }, ...WAITS };

export default function Tasks() {
  const [t, words, here] = [useText(), useWords(), useAddress()];
  const status = here.oneOf("status", TASK_STATUSES);
  const filters = { stage: here.get("stage"), flow: here.get("flow") };
  const [waitsFor, unresolved] = [here.oneOf("waitsFor", WAITING_OR_NOT), here.get("unresolved") === "true"];
  const query = { status, waitsFor, unresolved, ...filters };
  const tasks = usePaged(["tasks", query], (cursor, signal) =>
    api.GET("/api/workflows", { params: { query: { ...query, cursor, limit: 50 } }, signal }),
  );
  const empty = Object.values(query).some(Boolean) ? (
    <Empty title={words.noMatch}>
      <Button component={Link} to="/tasks" variant="default" size="xs">
        {words.clearFilters}
      </Button>
    </Empty>
  ) : (
    <Empty title={t.noTasks} />
  );
  return (
    <Page title={t.title} about={t.about}>
      <Group gap="xs">
        <Filter name="status" label={words.anyState} data={choices(TASK_STATUSES)} />
        <Filter name="waitsFor" label={t.anyWait} data={choices(WAITING_OR_NOT)} w={200} />
        <Filter
          name="stage"
          label={t.anyStage}
          data={Object.keys(useQuery(summaryQuery).data?.stageCounts ?? {}).sort()}
        />
        <Filter name="flow" label={words.anyFlow} data={useQuery(flowsQuery).data?.map((flow) => flow.name) ?? []} />
        <Checkbox
          label={t.onlyUnresolved}
          checked={unresolved}
          onChange={({ target }) => here.set({ unresolved: target.checked ? "true" : null })}
        />
        {status === "DEAD_LETTER" && !!tasks.data?.length && <RetryAll filters={filters} />}
      </Group>
      <Panel>
        <Loaded query={tasks} empty={empty}>
          {(rows) => <TaskTable tasks={rows} />}
        </Loaded>
        <LoadMore query={tasks} />
      </Panel>
    </Page>
  );
}
