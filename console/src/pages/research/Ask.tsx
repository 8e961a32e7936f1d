import { Anchor, Button, Group, Loader, Stack, Text, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { MessageCircleQuestion } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { api, bodyOf, keyed, type Shapes } from "@/api/client";
import { useAction, useMay } from "@/api/queries";
import { type Run, runQuery } from "@/api/runs";
import { pick, translated } from "@/text/language";
import { address, runAddress, useAddress } from "@/ui/address";
import { Empty, Loaded, Refusal } from "@/ui/Loaded";
import { Notice, Panel } from "@/ui/Page";
import { RUN_STATES } from "@/ui/states";
import { Claim } from "./citations";
import { Failed } from "./Progress";
import { companyAddress, type ViewProps } from "./queries";
import { useText } from "./text";

const [MAX_QUESTION_CHARS, MOST_KEPT, ANSWER_POLL_MS] = [1000, 10, 500];

const useOwnText = translated({
  question: [(symbol: string) => `Ask about ${symbol}`, (symbol: string) => `就 ${symbol} 提问`],
  ask: ["Ask", "提问"],
  start: ["Answers come from the filings, with citations", "回答依据披露文件，并附引用"],
  startHint: [
    "Name a figure and a year, or ask what the company said, in the language of its filings. If the evidence does not answer, it says so.",
    "可以询问某一年的某项数据，或用披露文件的语言询问公司的表述。证据不足时会如实说明。",
  ],
  mayNot: ["Asking starts a run, which takes an operator.", "提问会启动一次运行，需要操作员权限。"],
  search: ["Search the evidence", "检索证据"],
  byRules: ["Found by rules, with no model", "按规则查找，未使用模型"],
  byModel: ["Written by a model, and checked against its citations", "由模型撰写，并已对照引用校验"],
  dropped: [
    (count: number) => `Statements dropped for failing the check: ${count}`,
    (count: number) => `${count} 条论断未通过校验，已删除`,
  ],
  details: ["Run details", "运行详情"],
});

type Answered = {
  symbol: string;
  version: number;
  answer: string;
  claims: Shapes["Claim"][];
  writtenBy: "rules" | "model";
  droppedClaims: number;
};

export function Ask({ company: { symbol } }: ViewProps) {
  const [t, here, mayAsk, [question, setQuestion]] = [useOwnText(), useAddress(), useMay("operator"), useState("")];
  // Each question is a run, so the address is all the history that is needed.
  const asked = [...new Set(here.get("asked")?.split(","))].slice(0, MOST_KEPT);
  const ask = useAction(
    (text: string, key) => {
      const [params, body] = [{ path: { symbol } }, { question: text }];
      return bodyOf(api.POST("/api/research/companies/{symbol}/questions", { params, body, ...keyed(key) }));
    },
    {
      inForm: true,
      onDone(run) {
        here.set({ asked: [run.id, ...asked].slice(0, MOST_KEPT).join(",") });
        setQuestion("");
      },
    },
  );
  const search = (
    <Anchor component={Link} to={companyAddress(symbol, "evidence")}>
      {t.search}
    </Anchor>
  );
  return (
    <Panel>
      <Stack className="ruled" gap="sm">
        {mayAsk ? (
          <form
            onSubmit={(event) => {
              event.preventDefault();
              if (question.trim()) ask.mutate(question.trim());
            }}
          >
            <Group gap="xs">
              <TextInput
                size="md"
                flex={1}
                aria-label={t.question(symbol)}
                placeholder={t.question(symbol)}
                leftSection={<MessageCircleQuestion />}
                maxLength={MAX_QUESTION_CHARS}
                value={question}
                onChange={({ target }) => setQuestion(target.value)}
              />
              <Button type="submit" size="md" loading={ask.isPending}>
                {t.ask}
              </Button>
            </Group>
          </form>
        ) : (
          <Notice tone="idle" actions={search}>
            {t.mayNot}
          </Notice>
        )}
        <Refusal error={ask.error} />
      </Stack>
      {asked.map((runId) => (
        <Exchange key={runId} runId={runId} symbol={symbol} />
      ))}
      {!asked.length && <Empty icon={MessageCircleQuestion} title={t.start} hint={t.startHint} />}
    </Panel>
  );
}

function Exchange({ runId, symbol }: { runId: string; symbol: string }) {
  const query = useQuery({
    ...runQuery(runId, true),
    refetchInterval: ({ state }) => state.data?.endedAt === null && ANSWER_POLL_MS,
  });
  return (
    <Stack component="article" className="ruled" gap="xs" aria-live="polite">
      <Loaded query={query}>{(run) => <Answer run={run} symbol={symbol} />}</Loaded>
    </Stack>
  );
}

function Answer({ run, symbol }: { run: Run; symbol: string }) {
  const [t, own] = [useText(), useOwnText()];
  const [question, answer] = [String(run.input?.question ?? ""), run.output?.answer as Answered | undefined];
  const notes = answer
    ? [
        answer.writtenBy === "model" ? own.byModel : own.byRules,
        answer.droppedClaims && own.dropped(answer.droppedClaims),
        t.versionNumber(answer.version),
      ]
    : [pick(RUN_STATES[run.state].label)];
  const search = (
    <Anchor component={Link} to={address(companyAddress(symbol, "evidence"), { q: question })}>
      {own.search}
    </Anchor>
  );
  return (
    <>
      <Text fw={600} size="lg" className="prose">
        {question}
      </Text>
      {answer?.claims?.map((claim, at) => (
        <Claim key={at} claim={claim} version={answer.version} />
      ))}
      {answer?.claims?.length === 0 && (
        <Notice tone="idle" actions={search}>
          {answer.answer}
        </Notice>
      )}
      <Failed run={run} />
      <Group gap={6} fz="xs" c="dimmed">
        {!run.endedAt && <Loader size={12} />}
        {notes.filter(Boolean).join(" · ")} ·
        <Anchor component={Link} to={runAddress(run.id)}>
          {own.details}
        </Anchor>
      </Group>
    </>
  );
}
