import { Anchor, Button, Menu, Select, Text } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useMutation, useQuery } from "@tanstack/react-query";
import { ChevronDown, Download } from "lucide-react";
import { Link } from "react-router";
import { api, bodyOf } from "@/api/client";
import { translated } from "@/text/language";
import { useWords } from "@/text/words";
import { address, useAddress } from "@/ui/address";
import { Loaded } from "@/ui/Loaded";
import { Notice, Panel } from "@/ui/Page";
import { saveFile } from "@/ui/Value";
import { Block, headingId } from "./blocks";
import { type Company, companyAddress, layoutQuery, type ViewProps, versionsQuery } from "./queries";
import { useText } from "./text";

const FORMATS = { pdf: "PDF", html: "HTML", md: "Markdown", xlsx: "Excel" };

const useOwnText = translated({
  export: ["Export", "导出"],
  contents: ["Contents", "目录"],
  current: ["current", "当前"],
  old: [
    (number: number) => `This is version ${number}, with the prices that it was issued with.`,
    (number: number) => `这是第 ${number} 版，股价为生成该版时的股价。`,
  ],
  compare: ["Compare with the current version", "与当前版本对比"],
});

/** No version for the current one, which is read with the latest prices. `run` is one as of a day, with its own. */
function useVersion(company: Company): { version?: number; run?: string } {
  const here = useAddress();
  const [version, run] = [Number(here.get("version")), here.get("from")];
  return version && (run || version !== company.version) ? { version, run } : {};
}

/** Of the version that is being read. */
export function ExportMenu({ company }: { company: Company }) {
  const [t, own, { version, run }, { symbol }] = [useText(), useOwnText(), useVersion(company), company];
  const save = useMutation({
    // Fetched, since a plain link cannot carry the token.
    async mutationFn(format: keyof typeof FORMATS) {
      const params = { path: { symbol }, query: { format, version, run } };
      const reply = api.GET("/api/research/companies/{symbol}/export", { params, parseAs: "blob" });
      const file = await bodyOf(reply);
      // The server names it, since a newer version may have been issued while this page was open.
      const name = (await reply).response.headers.get("Content-Disposition")?.split("UTF-8''")[1];
      saveFile(decodeURIComponent(name ?? symbol), file);
    },
    onError: ({ message }) => notifications.show({ color: "red", message, autoClose: 12_000 }),
  });
  return (
    <Menu position="bottom-end" shadow="md">
      <Menu.Target>
        <Button variant="default" leftSection={<Download />} rightSection={<ChevronDown />} loading={save.isPending}>
          {own.export}
        </Button>
      </Menu.Target>
      <Menu.Dropdown>
        <Menu.Label>{t.versionNumber(version ?? company.version)}</Menu.Label>
        {(Object.keys(FORMATS) as (keyof typeof FORMATS)[]).map((format) => (
          <Menu.Item key={format} onClick={() => save.mutate(format)}>
            {FORMATS[format]}
          </Menu.Item>
        ))}
      </Menu.Dropdown>
    </Menu>
  );
}

export function Report({ company }: ViewProps) {
  const [t, own, words, here] = [useText(), useOwnText(), useWords(), useAddress()];
  const { version, run } = useVersion(company);
  const [layout, versions] = [useQuery(layoutQuery(company, version, run)), useQuery(versionsQuery(company))];
  const compare = (
    <Anchor
      component={Link}
      to={address(companyAddress(company.symbol, "versions"), { before: version, after: company.version })}
    >
      {own.compare}
    </Anchor>
  );
  return (
    <div className="reading">
      <nav aria-label={own.contents}>
        <Select
          aria-label={words.version}
          mb="sm"
          allowDeselect={false}
          data={versions.data?.map((each) => ({
            value: String(each.version),
            label: t.versionNumber(each.version) + (each.current ? ` (${own.current})` : ""),
          }))}
          value={String(version ?? company.version)}
          onChange={(chosen) => here.set({ version: chosen, from: null }, { replace: false })}
        />
        {layout.data?.blocks.map(
          (block, at) =>
            block.kind === "heading" &&
            block.level === 2 && (
              <Link key={at} to={`${here.with({})}#${headingId(block.text)}`} replace>
                {block.text}
              </Link>
            ),
        )}
      </nav>
      <Panel>
        <Loaded query={layout}>
          {({ blocks, frame, notice, language, asOf }) => (
            <article className="report" lang={language === "zh" ? "zh-CN" : "en"} ref={showLinkedHeading}>
              {version && (
                <Notice tone="waiting" actions={compare}>
                  {asOf ? t.dated(asOf) : own.old(version)}
                </Notice>
              )}
              <Text size="xs" c="dimmed">
                {notice}
              </Text>
              {blocks.map((block, at) => (
                <Block key={at} block={block} frame={frame} version={version} />
              ))}
            </article>
          )}
        </Loaded>
      </Panel>
    </div>
  );
}

/** The router looks for the address's heading before the report has come. */
function showLinkedHeading(report: HTMLElement | null) {
  const headings = [...(report?.querySelectorAll("h2") ?? [])];
  headings.find(({ id }) => `#${encodeURI(id)}` === location.hash)?.scrollIntoView();
}
