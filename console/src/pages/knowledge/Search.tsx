import { Group, Loader, Stack, Text } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api, bodyOf } from "@/api/client";
import { useWords } from "@/text/words";
import { useAddress } from "@/ui/address";
import { SearchBox } from "@/ui/filters";
import { Empty, Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { PassageText } from "@/ui/PassageText";
import { useText } from "./text";

export function Search({ topic }: { topic: string }) {
  const [t, words, q] = [useText(), useWords(), useAddress().get("q") ?? ""];
  const found = useQuery({
    queryKey: ["knowledge", "search", topic, q],
    queryFn: ({ signal }) => bodyOf(api.GET("/api/knowledge/search", { params: { query: { topic, q } }, signal })),
    enabled: !!q,
    placeholderData: keepPreviousData,
  });
  return (
    <Panel title={t.search(topic)} padded>
      <SearchBox name="q" label={t.ask} rightSection={found.isFetching && <Loader size={14} />} />
      {q && (
        <Loaded query={found}>
          {({ mode, notice, results }) => (
            <>
              <Text size="xs" c="dimmed">
                {[mode === "hybrid" ? t.hybrid : t.byKeyword, notice].filter(Boolean).join(" · ")}
              </Text>
              {!results.length && <Empty title={words.noMatch} />}
              {results.map(({ document, page, heading, position, text, score, recognised }) => (
                <Stack key={`${document} ${position}`} component="article" gap={4}>
                  <Group gap="xs" wrap="nowrap" fz="sm">
                    <b className="clipped">{document}</b>
                    <span className="clipped faint" style={{ flex: 1 }}>
                      {[page && t.page(page), recognised && t.recognised, heading].filter(Boolean).join(" · ")}
                    </span>
                    <span className="faint nowrap">
                      {t.score} {score.toPrecision(3)}
                    </span>
                  </Group>
                  <Text component="div" size="sm" className="value" p="sm" mah={220} style={{ overflow: "auto" }}>
                    <PassageText text={text} />
                  </Text>
                </Stack>
              ))}
            </>
          )}
        </Loaded>
      )}
    </Panel>
  );
}
