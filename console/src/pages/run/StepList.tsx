import { Anchor, Group, Pagination, Select, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { type Run, runQuery } from "@/api/runs";
import { count, duration, secondsBetween } from "@/text/format";
import { useWords } from "@/text/words";
import { runAddress, useAddress } from "@/ui/address";
import { DataTable } from "@/ui/DataTable";
import { Filter, SearchBox } from "@/ui/filters";
import { Empty, Loaded } from "@/ui/Loaded";
import { choices, STEP_STATES, StateBadge, stepLook } from "@/ui/states";
import { childLabel } from "./RunTree";
import { useText } from "./text";

const PAGE_SIZES = ["10", "25", "100"];

export function StepList({ runId, isChild }: { runId: string; isChild: boolean }) {
  const [t, words] = [useText(), useWords()];
  const run = useQuery(runQuery(runId));
  return (
    <div style={{ minWidth: 0 }}>
      <Group gap={6} p="xs">
        <SearchBox name="name" label={t.searchSteps} size="xs" w={200} />
        <Filter name="state" label={words.anyState} data={choices(STEP_STATES)} size="xs" w={130} />
        {isChild && run.data && (
          <Anchor component={Link} to={runAddress(runId)} fz="sm" ml="auto" mr={6}>
            {t.openRun(childLabel(run.data))}
          </Anchor>
        )}
      </Group>
      <Loaded query={run}>{(loaded) => <Steps run={loaded} />}</Loaded>
    </div>
  );
}

function Steps({ run }: { run: Run }) {
  const [t, words, here] = [useText(), useWords(), useAddress()];
  const [name, state] = [here.get("name")?.toLowerCase() ?? "", here.oneOf("state", STEP_STATES)];
  const steps = run.steps.filter((step) => step.name.toLowerCase().includes(name) && (!state || step.state === state));
  const size = Number(PAGE_SIZES.find((each) => each === here.get("rows")) ?? PAGE_SIZES[0]);
  const pages = Math.ceil(steps.length / size);
  const pageOfFailure = Math.floor(steps.findIndex((step) => step.name === run.error?.step) / size) + 1;
  const page = Math.max(1, Math.min(pages, Number.parseInt(here.get("page") ?? "", 10) || pageOfFailure));
  const first = (page - 1) * size;
  const shown = steps.slice(first, first + size);
  if (!steps.length) return <Empty title={words.noMatch} />;
  return (
    <>
      <DataTable
        label={words.steps}
        rows={shown}
        rowKey={(step) => step.id}
        minWidth={640}
        opens
        columns={[
          {
            title: words.step,
            width: "22%",
            cell: (step) => (
              <Anchor
                component={Link}
                to={here.with({ step: step.name })}
                preventScrollReset
                fw={500}
                title={step.name}
              >
                {step.name}
              </Anchor>
            ),
          },
          { title: words.state, cell: (step) => <StateBadge look={stepLook(step)} /> },
          {
            title: words.stage,
            width: "21%",
            cell: (step) => (
              <span className="mono" title={step.stage ?? undefined}>
                {step.stage}
              </span>
            ),
          },
          {
            title: t.detail,
            width: "29%",
            cell: ({ error, waitingInWords }) => {
              const detail = error ? `${error.type}: ${error.message}` : waitingInWords;
              return (
                <span className="faint" title={detail ?? undefined}>
                  {detail}
                </span>
              );
            },
          },
          { title: words.attempts, numeric: true, cell: (step) => step.attempts },
          {
            title: words.duration,
            numeric: true,
            cell: (step) => duration(step.state === "pending" ? null : secondsBetween(step.startedAt, step.endedAt)),
          },
        ]}
      />
      {run.steps.length > Number(PAGE_SIZES[0]) && (
        <Group justify="flex-end" p="xs" gap="sm">
          <Text size="xs" c="dimmed">
            {t.range(count(first + 1), count(first + shown.length), count(steps.length))}
          </Text>
          <Select
            size="xs"
            w={72}
            aria-label={t.rowsPerPage}
            data={PAGE_SIZES}
            value={String(size)}
            allowDeselect={false}
            onChange={(rows) => here.set({ rows, page: null })}
          />
          <Pagination
            size="sm"
            total={pages}
            value={page}
            onChange={(chosen) => here.set({ page: chosen })}
            getControlProps={(control) => ({ "aria-label": control === "next" ? t.nextPage : t.previousPage })}
          />
        </Group>
      )}
    </>
  );
}
