import { Group, Loader, Text } from "@mantine/core";
import { useQueries } from "@tanstack/react-query";
import { useVirtualizer } from "@tanstack/react-virtual";
import { ChevronDown, ChevronRight, TriangleAlert } from "lucide-react";
import { type KeyboardEvent, useEffect, useId, useRef, useState } from "react";
import type { Shapes } from "@/api/client";
import { POLL_MS, queries } from "@/api/queries";
import type { Run } from "@/api/runs";
import { count, duration } from "@/text/format";
import { useWords } from "@/text/words";
import { useAddress } from "@/ui/address";
import { Filter, SearchBox } from "@/ui/filters";
import { Refusal } from "@/ui/Loaded";
import { choices, RUN_STATES, StateIcon } from "@/ui/states";
import { type ChildFilter, childrenQuery } from "./queries";
import { useText } from "./text";

const ROW_HEIGHT = 32;

type Page = { parent: string; filter: ChildFilter; key: string };
/** A row with no run stands for a page that has not been read yet. */
type Row = { run?: Shapes["RunSummary"] & { parentStep?: string | null }; depth: number; page?: Page };

export function childLabel({
  parentStep,
  item,
  flow,
}: {
  parentStep?: string | null;
  item: number | null;
  flow: string;
}) {
  return `${parentStep ?? flow}${item === null ? "" : ` #${item}`}`;
}

/** A run that finished after retries or takeovers would otherwise look like any other. */
export function ErrorCount({ errors }: { errors?: number }) {
  const told = `${useWords().errors}: ${count(errors)}`;
  return (
    !!errors && (
      <small className="error-count" role="img" aria-label={told} title={told}>
        <TriangleAlert /> {count(errors)}
      </small>
    )
  );
}

/** The rows of whatever is unfolded and has been read. Search results are one flat list. */
function flatten(top: Run, unfolded: Set<string>, search: ChildFilter | undefined): Row[] {
  const rows: Row[] = [{ run: top, depth: 0 }];
  const addChildren = (parent: string, depth: number) => {
    let cursor: string | undefined;
    do {
      const filter = { ...search, cursor };
      const page = { parent, filter, key: `${parent} ${JSON.stringify(filter)}` };
      const read = queries.getQueryData(childrenQuery(parent, filter).queryKey);
      if (!read) rows.push({ depth, page });
      for (const run of read?.rows ?? []) {
        rows.push({ run, depth, page });
        if (!search && unfolded.has(run.id)) addChildren(run.id, depth + 1);
      }
      cursor = read?.next;
    } while (cursor);
  };
  if (top.childCount && (search || unfolded.has(top.id))) addChildren(top.id, 1);
  return rows;
}

export function RunTree({ run, selected }: { run: Run; selected: string }) {
  const [t, words, here, id] = [useText(), useWords(), useAddress(), useId()];
  const [q, state] = [here.get("find"), here.oneOf("childState", RUN_STATES)];
  const search = q || state ? { q, state, deep: true } : undefined;
  const [unfolded, setUnfolded] = useState(new Set([run.id]));
  const rows = flatten(run, unfolded, search);
  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 8,
  });
  const inSight = list.getVirtualItems();
  // Only the pages in sight are read and kept fresh, however many children there are.
  const pages = new Map(inSight.flatMap(({ index }) => rows[index]?.page ?? []).map((page) => [page.key, page]));
  const reads = useQueries({
    queries: [...pages.values()].map((page) => ({
      ...childrenQuery(page.parent, page.filter),
      refetchInterval: !run.endedAt && POLL_MS,
      gcTime: Infinity,
      // The rows are taken from the cache, so the library cannot see for itself that the data is used.
      notifyOnChangeProps: "all" as const,
    })),
  });
  useEffect(() => () => queries.removeQueries({ queryKey: ["children"], type: "inactive" }), []);
  useEffect(() => {
    if (run.endedAt) void queries.invalidateQueries({ queryKey: ["children"] });
  }, [run.endedAt]);

  const fold = (runId: string, open: boolean) =>
    setUnfolded(new Set([...unfolded, runId].filter((each) => open || each !== runId)));
  const select = (runId: string) =>
    here.set({ run: runId === run.id ? null : runId, page: null, name: null, state: null });
  const at = rows.findIndex((row) => row.run?.id === selected);
  const onKeyDown = (event: KeyboardEvent) => {
    const current = rows[at]?.run;
    const moves: Record<string, number> = {
      ArrowDown: at + 1,
      ArrowUp: at - 1,
      Home: 0,
      End: rows.findLastIndex((row) => row.run),
    };
    if (event.key === "ArrowLeft" && !unfolded.has(selected))
      moves.ArrowLeft = rows.findIndex((row) => row.run?.id === current?.parentId);
    const to = moves[event.key];
    if (to !== undefined && rows[to]?.run) {
      select(rows[to].run.id);
      list.scrollToIndex(to);
    } else if (current?.childCount && ["ArrowLeft", "ArrowRight"].includes(event.key))
      fold(current.id, event.key === "ArrowRight");
    else if (to === undefined) return;
    event.preventDefault();
  };

  return (
    <div className="run-tree">
      <Group gap={6} p="xs" wrap="nowrap">
        <SearchBox name="find" label={t.searchRuns} size="xs" flex={1} disabled={!run.childCount} />
        {run.childCount > 0 && (
          <Filter name="childState" label={words.anyState} data={choices(RUN_STATES)} size="xs" w={108} />
        )}
      </Group>
      <div
        ref={scroller}
        className="tree-rows"
        role="tree"
        aria-label={t.tree}
        tabIndex={0}
        aria-activedescendant={`${id}${selected}`}
        onKeyDown={onKeyDown}
      >
        <div style={{ position: "relative", height: list.getTotalSize() }}>
          {inSight.map(({ index, start }) => {
            const { run: each, depth } = rows[index] as Row;
            const style = { top: start, height: ROW_HEIGHT, paddingLeft: 4 + Math.min(depth, 10) * 14 };
            if (!each)
              return (
                <div key={index} className="tree-row" style={style}>
                  <Loader size={14} ml={22} aria-label={words.loading} />
                </div>
              );
            const isOpen = each.childCount && !search ? unfolded.has(each.id) : undefined;
            const Chevron = isOpen ? ChevronDown : ChevronRight;
            return (
              // biome-ignore lint/a11y: the tree takes the focus and the keys for its rows
              <div
                key={each.id}
                id={`${id}${each.id}`}
                className="tree-row"
                style={style}
                role="treeitem"
                aria-level={depth + 1}
                aria-selected={each.id === selected}
                aria-expanded={isOpen}
                title={`${each.flow}\n${each.id}`}
                onClick={() => select(each.id)}
              >
                <Chevron
                  className="faint"
                  visibility={isOpen === undefined ? "hidden" : undefined}
                  onClick={() => fold(each.id, !isOpen)}
                />
                <StateIcon look={RUN_STATES[each.state]} />
                <span className="clipped">{childLabel(each)}</span>
                {each.childCount > 0 && <small className="faint">({count(each.childCount)})</small>}
                {each.state !== "error" && <ErrorCount errors={each.errorCount} />}
                <small className="faint nowrap" style={{ marginLeft: "auto" }}>
                  {duration(each.durationSeconds)}
                </small>
              </div>
            );
          })}
        </div>
        {search && rows.length === 1 && (
          <Text size="sm" c="dimmed" ta="center" p="sm">
            {words.noMatch}
          </Text>
        )}
      </div>
      <Refusal error={reads.find((read) => read.error)?.error ?? null} />
    </div>
  );
}
