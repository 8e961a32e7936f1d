import "./laid-out.css";

import { asText, isRecord } from "@/api/json";
import { translated } from "@/text/language";

// Past these, columns get too narrow to read.
const [MOST_COLUMNS, DEEPEST] = [6, 5];
const UNSEEN = /((?![\n\t]|\r\n)[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\ufff9-\ufffb])/u;

const useText = translated({
  emptyText: ["empty text", "空文本"],
  emptyList: ["empty list", "空列表"],
  noFields: ["no fields", "没有字段"],
});

/** Text in which characters that cannot be seen, or that reorder others, show as their codes. */
export function Visible({ text }: { text: string }) {
  return (
    <bdi className="prose" dir="ltr">
      {text.split(UNSEEN).map((part, at) =>
        at % 2 ? (
          <mark key={at} className="unseen">
            U+{part.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}
          </mark>
        ) : (
          part
        ),
      )}
    </bdi>
  );
}

/** Any JSON value, whole, as a form that a person can read. What is not text has another typeface than text. */
export function LaidOut({ value, depth = 0 }: { value: unknown; depth?: number }) {
  const t = useText();
  if (typeof value === "string") return value ? <Visible text={value} /> : <i className="faint">{t.emptyText}</i>;
  if (!isNested(value) || depth > DEEPEST)
    return (
      <code className="literal">
        <Visible text={asText(value)} />
      </code>
    );
  const entries = Object.entries(value);
  if (!entries.length) return <i className="faint">{Array.isArray(value) ? t.emptyList : t.noFields}</i>;
  if (Array.isArray(value)) return <Items items={value} depth={depth} />;
  return (
    <dl className="fields">
      {entries.map(([name, each]) => (
        <div key={name}>
          <dt>
            <Visible text={name} />
          </dt>
          <dd>
            <LaidOut value={each} depth={depth + 1} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

const isNested = (value: unknown): value is object => isRecord(value) || Array.isArray(value);

function Items({ items, depth }: { items: unknown[]; depth: number }) {
  const columns = isRecord(items[0]) ? Object.keys(items[0]) : [];
  const isRow = (item: unknown): item is Record<string, unknown> =>
    isRecord(item) &&
    Object.keys(item).length === columns.length &&
    columns.every((name) => Object.hasOwn(item, name) && !isNested(item[name]));
  if (items.length < 2 || !columns.length || columns.length > MOST_COLUMNS || !items.every(isRow))
    return (
      <ol className="items">
        {items.map((each, at) => (
          <li key={at}>
            <LaidOut value={each} depth={depth + 1} />
          </li>
        ))}
      </ol>
    );
  return (
    <table className="rows">
      <thead>
        <tr>
          {columns.map((name) => (
            <th key={name}>
              <Visible text={name} />
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {items.map((row, at) => (
          <tr key={at}>
            {columns.map((name) => (
              <td key={name}>
                <LaidOut value={row[name]} />
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
