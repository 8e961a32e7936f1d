import { Anchor, Button, Group, Text, Textarea } from "@mantine/core";
import { useQueries, useQuery } from "@tanstack/react-query";
import { MessageCircleQuestion } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { api, bodyOf, type Shapes } from "@/api/client";
import { POLL_MS } from "@/api/queries";
import { shortId } from "@/text/format";
import { useWords } from "@/text/words";
import { address } from "@/ui/address";
import { DataTable } from "@/ui/DataTable";
import { Empty, Loaded, Refusal } from "@/ui/Loaded";
import { Notice, Panel } from "@/ui/Page";
import { RUN_STATES, StateBadge } from "@/ui/states";
import { When } from "@/ui/time";
import { modelQuery, questionQuery, SAMPLE, useAsking } from "./queries";
import section from "./section";
import { useText } from "./text";

const MOST_RECENT = 8;

type BoxProps = { label: string; hint?: string; submit: string; isBusy: boolean; onSend: (text: string) => void };

/** Enter sends, unless it ends a word of pinyin or comes with Shift. */
export function MessageBox({ label, hint, submit, isBusy, onSend }: BoxProps) {
  const [text, setText] = useState("");
  const send = (event: { preventDefault: () => void }) => {
    event.preventDefault();
    if (text.trim() && !isBusy) onSend(text);
  };
  return (
    <Group component="form" gap="xs" align="flex-end" wrap="nowrap" onSubmit={send}>
      <Textarea
        aria-label={label}
        placeholder={hint ?? label}
        flex={1}
        autosize
        maxRows={8}
        value={text}
        onChange={({ target }) => setText(target.value)}
        onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing && send(event)}
      />
      <Button type="submit" loading={isBusy} disabled={!text.trim()}>
        {submit}
      </Button>
    </Group>
  );
}

/** Without `suggested`, the sample offers its examples. */
export function Ask({ source, title, suggested }: { source: string; title?: string; suggested?: string[] }) {
  const [t, asking, fault] = [useText(), useAsking(source), useQuery(modelQuery).data?.fault];
  const offered = suggested ?? (source === SAMPLE ? [t.firstExample, t.secondExample, t.thirdExample] : []);
  if (fault) {
    const instead = (
      <Group gap="xs">
        {source === SAMPLE && (
          <Button component={Link} to={address("/cases", { flow: section.ofRuns.flow })} size="xs" variant="default">
            {t.replay}
          </Button>
        )}
        <Button component={Link} to={address("/data", { source, view: "sql" })} size="xs">
          {t.ownSql}
        </Button>
      </Group>
    );
    return (
      <Notice tone="waiting" actions={instead}>
        <Text fw={600}>{t.noModel}</Text>
        <Text size="sm" className="prose" lang="en">
          {fault}
        </Text>
      </Notice>
    );
  }
  return (
    <Panel title={title} padded>
      <MessageBox
        label={t.question}
        hint={t.questionHint}
        submit={t.ask}
        isBusy={asking.isPending}
        onSend={asking.mutate}
      />
      <Refusal error={asking.error} />
      {offered.length > 0 && (
        <Group gap="xs">
          {offered.map((question, at) => (
            <Button
              key={at}
              variant="light"
              size="compact-sm"
              radius="xl"
              px="sm"
              py={6}
              h="auto"
              fw={400}
              classNames={{ label: "prose" }}
              disabled={asking.isPending}
              onClick={() => asking.mutate(question)}
            >
              {question}
            </Button>
          ))}
        </Group>
      )}
    </Panel>
  );
}

export function Recent() {
  const [t, words, query] = [useText(), useWords(), { flow: section.ofRuns.flow, limit: MOST_RECENT }];
  const runs = useQuery({
    queryKey: ["data", "recent"],
    queryFn: () => bodyOf(api.GET("/api/runs", { params: { query } })),
    refetchInterval: POLL_MS,
  });
  const asked = useQueries({ queries: runs.data?.map(questionQuery) ?? [] });
  const gist = ({ change, withheld, answer, error, waitingFor }: Shapes["DataOutcome"]) =>
    change === "unknown" ? t.unknown : withheld ? t.withheld : (answer ?? error?.message ?? waitingFor?.question);
  const all = (
    <Anchor component={Link} to={address("/runs", { flow: query.flow })}>
      {words.all}
    </Anchor>
  );
  return (
    <Panel title={t.recent} actions={!!runs.data?.length && all}>
      <Loaded query={runs} empty={<Empty icon={MessageCircleQuestion} title={t.noQuestions} />}>
        {(rows) => (
          <DataTable
            label={t.recent}
            rows={rows.map((run) => ({ run, outcome: asked.find(({ data }) => data?.runId === run.id)?.data }))}
            rowKey={({ run }) => run.id}
            minWidth={640}
            opens
            columns={[
              {
                title: t.question,
                width: "35%",
                cell: ({ run, outcome }) => (
                  <Anchor component={Link} to={section.ofRuns.to(run.id)} fw={500} title={outcome?.question}>
                    {outcome?.question ?? shortId(run.id)}
                  </Anchor>
                ),
              },
              {
                title: t.answer,
                width: "30%",
                cell: ({ outcome }) => <span className="faint">{outcome && gist(outcome)}</span>,
              },
              { title: t.database, cell: ({ outcome }) => outcome?.source },
              { title: words.state, cell: ({ run }) => <StateBadge look={RUN_STATES[run.state]} /> },
              { title: words.time, numeric: true, cell: ({ run }) => <When at={run.createdAt} /> },
            ]}
          />
        )}
      </Loaded>
    </Panel>
  );
}
