import { Button, Group, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { EyeOff, MessageCircleQuestion, Sparkles } from "lucide-react";
import { Link, useParams } from "react-router";
import { api, bodyOf, keyed, type Shapes } from "@/api/client";
import { isRecord } from "@/api/json";
import { useAction, useMay } from "@/api/queries";
import { type Run, useLiveRun } from "@/api/runs";
import { dollars, duration, moment } from "@/text/format";
import { useWords } from "@/text/words";
import { address, runAddress } from "@/ui/address";
import { LaidOut, Visible } from "@/ui/LaidOut";
import { Loaded, Refusal } from "@/ui/Loaded";
import { Notice, Page, Panel } from "@/ui/Page";
import { RetryRun } from "@/ui/RetryRun";
import { StepProgress } from "@/ui/StepProgress";
import { RUN_STATES, StateBadge } from "@/ui/states";
import { Value } from "@/ui/Value";
import { Ask, MessageBox } from "./Ask";
import { ofQuestion, questionQuery } from "./queries";
import { Result } from "./Result";
import { useText } from "./text";

type Asked = Shapes["DataOutcome"];

const MOST_IN_TITLE = 120;

export default function QuestionPage() {
  const { runId = "" } = useParams();
  return <Loaded query={useLiveRun(runId).run}>{(run) => <Question key={runId} run={run} />}</Loaded>;
}

function Question({ run }: { run: Run }) {
  return <Loaded query={useQuery(questionQuery(run))}>{(asked) => <Answered run={run} asked={asked} />}</Loaded>;
}

function Answered({ run, asked }: { run: Run; asked: Asked }) {
  const [t, mayAct] = [useText(), useMay("operator")];
  const { source, question, answer, sql, request, response, followUps } = asked;
  const isLong = question.length > MOST_IN_TITLE;
  const facts = [
    moment(run.createdAt),
    run.endedAt && duration(run.durationSeconds),
    run.usage.costUsd && dollars(run.usage.costUsd),
  ];
  const csv = () => bodyOf(api.GET("/api/data/questions/{run_id}/csv", { ...ofQuestion(run.id), parseAs: "blob" }));
  return (
    <Page
      title={isLong ? `${question.slice(0, MOST_IN_TITLE)}…` : question}
      trail={[
        { to: "/data", label: t.title },
        { to: address("/data", { source }), label: source },
      ]}
      badge={<StateBadge look={RUN_STATES[run.state]} />}
      about={facts.filter(Boolean).join(" · ")}
      actions={
        <Button component={Link} to={runAddress(run.id)} variant="default">
          {t.itsRun}
        </Button>
      }
    >
      <Panel padded>
        {isLong && <Text className="prose">{question}</Text>}
        <StepProgress run={{ ...run, steps: run.steps.filter(({ state }) => state !== "skipped") }} />
      </Panel>
      {asked.waitingFor?.type === "clarification" && <Clarification key={asked.waitId} asked={asked} />}
      {asked.change === "unknown" ? (
        <Unknown asked={asked} />
      ) : (
        (asked.state === "error" || asked.change === "refused") && <Failed asked={asked} />
      )}
      {asked.withheld && <Withheld asked={asked} />}
      {answer && (
        <Notice tone="busy" icon={Sparkles} role="status">
          <Text className="prose">{answer}</Text>
        </Notice>
      )}
      {request && <Request asked={asked} request={request} />}
      {response && (
        <Panel title={t.response} padded>
          <Value value={response} />
        </Panel>
      )}
      {sql && (
        <>
          {/* Its rows have their labels already. */}
          <Result result={{ ...asked, labels: [] }} csv={csv} />
          <Panel title={t.query} padded>
            <Value value={sql} />
          </Panel>
        </>
      )}
      {run.endedAt && mayAct && (
        <Ask source={source} title={followUps.length ? t.followUps : t.another} suggested={followUps} />
      )}
    </Page>
  );
}

/** It answers the question that is on the screen, and no later one. */
function useReply({ runId, waitId }: Asked) {
  return useAction(
    (reply: Shapes["DataReply"], key: string) =>
      api.POST("/api/data/questions/{run_id}/reply", {
        ...ofQuestion(runId),
        body: { ...reply, waitId },
        ...keyed(key),
      }),
    { inForm: true },
  );
}

function Clarification({ asked }: { asked: Asked }) {
  const [t, reply, mayAnswer] = [useText(), useReply(asked), useMay("operator")];
  return (
    <Notice tone="waiting" icon={MessageCircleQuestion}>
      <Stack gap="xs">
        <Text fw={600} className="prose" role="status">
          {asked.waitingFor?.question}
        </Text>
        {mayAnswer && (
          <MessageBox
            label={t.yourAnswer}
            submit={t.send}
            isBusy={reply.isPending}
            onSend={(text) => reply.mutate({ text })}
          />
        )}
        <Refusal error={reply.error} />
      </Stack>
    </Notice>
  );
}

function Request({ asked, request }: { asked: Asked; request: NonNullable<Asked["request"]> }) {
  const [t, reply, mayAnswer] = [useText(), useReply(asked), useMay("operator")];
  const parts = Object.entries({ query: t.queryPart, json: t.jsonPart, form: t.formPart }).filter(
    ([key]) => key in request && !(key === "query" && isRecord(request.query) && !Object.keys(request.query).length),
  );
  const answer = (approved: boolean, label: string) => (
    <Button
      variant={approved ? "filled" : "default"}
      disabled={reply.isPending}
      onClick={() => reply.mutate({ approved, digest: String(request.digest) })}
    >
      {label}
    </Button>
  );
  const answers = (
    <Group gap="xs">
      {answer(false, t.reject)}
      {answer(true, t.approve)}
    </Group>
  );
  return (
    <Panel title={t.request} padded>
      <Text fw={500}>
        <Visible text={String(request.summary || request.operation)} />
      </Text>
      <div className="mono">
        <Visible text={`${request.method} ${request.url}`} />
      </div>
      {parts.map(([key, label]) => (
        <div key={key}>
          <Text size="xs" c="dimmed">
            {label}
          </Text>
          <LaidOut value={request[key]} />
        </div>
      ))}
      {asked.waitingFor?.type === "approval" && (
        <Notice tone="waiting" actions={mayAnswer && answers}>
          <Text fw={600} role="status">
            {t.awaitsApproval}
          </Text>
        </Notice>
      )}
      <Refusal error={reply.error} />
    </Panel>
  );
}

function Failed({ asked: { runId, error, change, withheld } }: { asked: Asked }) {
  const [t, words] = [useText(), useWords()];
  const isRefused = change === "refused";
  return (
    <Notice tone="bad" role="alert" actions={!isRefused && !withheld && <RetryRun runId={runId} label={words.retry} />}>
      <Text fw={600}>{isRefused ? t.refused : error?.step && t.failedAt(error.step)}</Text>
      <Text size="sm" className="prose">
        {error?.message}
      </Text>
    </Notice>
  );
}

/** It has no Retry: only a new approval sends the change again. */
function Unknown({ asked: { error } }: { asked: Asked }) {
  const t = useText();
  return (
    <Notice tone="bad" role="alert">
      <Text fw={600}>{t.unknown}</Text>
      <Text size="sm">{t.unknownHint}</Text>
      <Text size="sm" c="dimmed" className="prose" lang="en">
        {error?.message?.replace(/^The outcome is unknown[^.]*\. /, "")}
      </Text>
    </Notice>
  );
}

function Withheld({ asked }: { asked: Asked }) {
  const [t, reply, mayAnswer] = [useText(), useReply(asked), useMay("operator")];
  const reject = mayAnswer && asked.waitingFor?.type === "approval" && (
    <Button variant="default" disabled={reply.isPending} onClick={() => reply.mutate({ approved: false })}>
      {t.reject}
    </Button>
  );
  return (
    <Notice tone="waiting" icon={EyeOff} role="status" actions={reject}>
      <Text fw={600}>{t.withheld}</Text>
      <Refusal error={reply.error} />
    </Notice>
  );
}
