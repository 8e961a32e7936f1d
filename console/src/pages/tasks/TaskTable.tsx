import { Anchor, Button, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { notifications } from "@mantine/notifications";
import { Link } from "react-router";
import { api, nextCursor, type Shapes } from "@/api/client";
import { useAction, useMay } from "@/api/queries";
import { count } from "@/text/format";
import { useWords } from "@/text/words";
import { runAddress } from "@/ui/address";
import { DataTable } from "@/ui/DataTable";
import { ActionDialog } from "@/ui/forms";
import { StateBadge, taskLook } from "@/ui/states";
import { When } from "@/ui/time";
import { useText } from "./text";

export function TaskTable({ tasks, brief }: { tasks: Shapes["ListedTask"][]; brief?: boolean }) {
  const [t, words, mayRetry] = [useText(), useWords(), useMay("operator")];
  return (
    <DataTable
      label={t.title}
      rows={tasks}
      rowKey={(task) => task.id}
      minWidth={brief ? 520 : 900}
      opens
      columns={[
        !brief && { title: words.state, cell: (task) => <StateBadge look={taskLook(task)} /> },
        {
          title: words.step,
          width: brief ? "28%" : "15%",
          cell: (task) => (
            <>
              <Anchor
                component={Link}
                to={runAddress(task.rootId, task.taskType, task.runId)}
                fw={500}
                title={task.taskType}
              >
                {task.taskType}
              </Anchor>
              {brief && <span className="clipped faint">{task.flow}</span>}
            </>
          ),
        },
        !brief && { title: words.flow, width: "15%", cell: ({ flow }) => <span title={flow}>{flow}</span> },
        !brief && { title: words.stage, cell: (task) => <span className="mono">{task.stage}</span> },
        {
          title: words.error,
          width: brief ? "45%" : "27%",
          cell: (task) => (
            <Text inherit lineClamp={2} className="prose" title={task.errorMessage ?? undefined}>
              {task.errorMessage}
            </Text>
          ),
        },
        !brief && { title: words.attempts, numeric: true, cell: (task) => task.attempts },
        { title: t.updated, numeric: true, cell: (task) => <When at={task.updatedAt} /> },
        mayRetry && {
          title: words.actions,
          numeric: true,
          cell: (task) => task.retryable && <RetryTask taskId={task.id} />,
        },
      ]}
    />
  );
}

function RetryTask({ taskId }: { taskId: string }) {
  const t = useText();
  const retry = useAction(() => api.POST("/api/workflows/{taskId}/retry", { params: { path: { taskId } } }), {
    onDone: () => notifications.show({ message: t.retried("1") }),
  });
  return (
    <Button size="compact-xs" variant="light" loading={retry.isPending} onClick={() => retry.mutate()}>
      {useWords().retry}
    </Button>
  );
}

type Filters = { stage?: string; flow?: string; type?: string; run?: string };

async function retryDeadLetters(filters: Filters) {
  const all: Shapes["Retried"] = { retried: [], skipped: [] };
  let cursor: string | undefined;
  do {
    const { data, response } = await api.POST("/api/workflows/retry", { params: { query: { ...filters, cursor } } });
    all.retried.push(...(data?.retried ?? []));
    all.skipped.push(...(data?.skipped ?? []));
    cursor = nextCursor(response);
  } while (cursor);
  return all;
}

export function RetryAll({ filters = {} }: { filters?: Filters }) {
  const [t, mayRetry] = [useText(), useMay("operator")];
  const [opened, dialog] = useDisclosure();
  const report = ({ retried, skipped }: Shapes["Retried"]) =>
    notifications.show({
      title: t.retried(count(retried.length)),
      message: skipped[0] && `${t.skipped(count(skipped.length))} ${skipped[0].reason}`,
      autoClose: 12_000,
    });
  return (
    <>
      {mayRetry && (
        <Button variant="default" size="xs" onClick={dialog.open}>
          {t.retryAll}
        </Button>
      )}
      {opened && (
        <ActionDialog
          title={t.retryAllTitle}
          confirm={t.retryAll}
          act={() => retryDeadLetters(filters)}
          onDone={report}
          onClose={dialog.close}
        >
          <Text>{Object.values(filters).some(Boolean) ? t.retryMatching : t.retryEvery}</Text>
          <Text>{t.whatRunsAgain}</Text>
        </ActionDialog>
      )}
    </>
  );
}
