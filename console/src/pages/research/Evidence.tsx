import { Anchor, Button, Center, Group, Highlight, Loader } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { FileSearch } from "lucide-react";
import { Link } from "react-router";
import type { Shapes } from "@/api/client";
import { translated } from "@/text/language";
import { useWords } from "@/text/words";
import { useAddress } from "@/ui/address";
import { SearchBox } from "@/ui/filters";
import { Empty, Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { usePassageAddress, usePlace } from "./citations";
import { evidenceQuery, type ViewProps } from "./queries";

const [STEP, MOST_HITS] = [10, 100];
// Of a passage, around the first word that was searched for.
const [LEAD_CHARS, EXCERPT_CHARS] = [80, 360];

const useText = translated({
  search: [(symbol: string) => `Search the filings of ${symbol}`, (symbol: string) => `检索 ${symbol} 的披露文件`],
  start: ["Find what the company itself said", "查找公司的原文表述"],
  startHint: [
    "Search is by keyword, in the language of the filings. A result opens in its source, with the text around it.",
    "按关键词检索，请使用披露文件的语言。点击结果可在原文中查看上下文。",
  ],
  noneHint: [
    "Try other words, in the language of the filings. Only documents are searched, not tables of figures.",
    "请换用披露文件所用语言的其他关键词。检索范围只有文档，不含数据表。",
  ],
});

export function Evidence({ company }: ViewProps) {
  const [t, words, here] = [useText(), useWords(), useAddress()];
  const [q, limit] = [here.get("q") ?? "", Math.min(Number(here.get("limit")) || STEP, MOST_HITS)];
  const found = useQuery({ ...evidenceQuery(company, q, limit), enabled: !!q, placeholderData: keepPreviousData });
  return (
    <Panel>
      <div className="ruled">
        <SearchBox
          name="q"
          size="md"
          label={t.search(company.symbol)}
          rightSection={found.isFetching && <Loader size={14} />}
        />
      </div>
      {q ? (
        <Loaded query={found} empty={<Empty title={words.noMatch} hint={t.noneHint} />}>
          {(hits) => (
            <>
              {hits.map((hit) => (
                <Hit key={`${hit.document} ${hit.position}`} hit={hit} q={q} />
              ))}
              {hits.length >= limit && limit < MOST_HITS && (
                <Center p="sm">
                  <Button variant="default" size="xs" onClick={() => here.set({ limit: limit + STEP })}>
                    {words.more}
                  </Button>
                </Center>
              )}
            </>
          )}
        </Loaded>
      ) : (
        <Empty icon={FileSearch} title={t.start} hint={t.startHint} />
      )}
    </Panel>
  );
}

/** Chinese has no spaces, and a lone character or a short English word would be marked everywhere. */
function termsOf(q: string): string[] {
  const words = [...new Intl.Segmenter("zh", { granularity: "word" }).segment(q)].map(({ segment }) => segment);
  return [...q.split(/\s+/), ...words].filter((word) => /^(\p{Script=Han}{2}|[\p{L}\p{N}]{4}|[A-Z\d]{2})/u.test(word));
}

function Hit({ hit, q }: { hit: Shapes["EvidenceHit"]; q: string }) {
  const [to, place, terms] = [usePassageAddress(), usePlace(), termsOf(q)];
  const cited = { document: hit.document, quote: hit.text, page: hit.page, locator: hit.section };
  // On one line, only bars show which column a figure is in.
  const text = hit.text.replace(/\t/g, " | ").replace(/\s+/g, " ");
  const places = terms.map((term) => text.toLowerCase().indexOf(term.toLowerCase())).filter((at) => at >= 0);
  const lead = places.length ? Math.max(Math.min(...places) - LEAD_CHARS, 0) : 0;
  // At the start of a word, where there is one near.
  const from = lead && lead + text.slice(lead, lead + 20).indexOf(" ") + 1;
  const excerpt =
    (from ? "…" : "") + text.slice(from, from + EXCERPT_CHARS) + (text.length > from + EXCERPT_CHARS ? "…" : "");
  return (
    <article className="ruled">
      <Group gap="xs" wrap="nowrap" fz="sm" mb={4}>
        <Anchor component={Link} to={to(cited)} preventScrollReset fw={600} className="clipped">
          {place(cited)}
        </Anchor>
        <span className="clipped faint" style={{ flex: 1 }}>
          {[...new Set([hit.section, hit.heading])].filter(Boolean).join(" › ")}
        </span>
        <span className="faint nowrap">{hit.date}</span>
      </Group>
      <Highlight highlight={terms} className="prose excerpt" maw={960}>
        {excerpt}
      </Highlight>
    </article>
  );
}
