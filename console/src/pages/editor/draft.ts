// A flow's YAML is all that the editor keeps. The canvas is read from it, and each edit is made to its syntax
// tree, so comments, anchors and options that the forms know nothing of stay as they were written.
import {
  type Document,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  Pair,
  parse,
  parseDocument,
  Scalar,
  visit,
  YAMLMap,
  YAMLSeq,
} from "yaml";
import type { Drawn } from "@/graph/parts";

// Every scalar stays text, so that a code such as 000001 is written back as it was.
const READING = { schema: "failsafe", customTags: ["null" as const], prettyErrors: false };
const WRITING = { lineWidth: 0, flowCollectionPadding: false };
const MOST_MERGES = 10;

export type Path = string[];
export type DraftStep = Drawn & { firstLine: number; lastLine: number };
export type Link = "after" | "catch";

const keyOf = (pair: Pair) => (isScalar(pair.key) ? (pair.key.source ?? String(pair.key.value)) : String(pair.key));
const pairOf = (map: YAMLMap, key: string) => map.items.find((pair) => keyOf(pair) === key);

/** YAML takes the end of what was typed for a comment, where the author may have meant it as text. */
export class CutOff extends Error {}

/** The comments that follow an unquoted value on its line. */
function cuttingComments(yaml: string): string[] {
  const found: string[] = [];
  visit(parseDocument(yaml, READING), {
    Scalar(_, { type, range }) {
      const comment = type === Scalar.PLAIN && range && /^[ \t]*(#.*)/.exec(yaml.slice(range[1]))?.[1];
      if (comment) found.push(comment.trimEnd());
    },
  });
  return found;
}

export class Draft {
  private readonly lines = new LineCounter();
  private readonly document: Document;

  constructor(source: string) {
    this.document = parseDocument(source, { ...READING, lineCounter: this.lines });
  }

  get isReadable(): boolean {
    const isMapOrBlank = (node: unknown) => isMap(node) || !node || (isScalar(node) && node.value === null);
    return !this.document.errors.length && isMapOrBlank(this.document.contents) && isMapOrBlank(this.at(["steps"]));
  }

  toString(): string {
    return this.document.toString(WRITING);
  }

  /** Through aliases and merges. */
  at(path: Path): Node | undefined {
    return path.reduce<Node | undefined>(
      (node, key) => this.child(node, key, MOST_MERGES),
      this.document.contents ?? undefined,
    );
  }

  private resolved(node: unknown): Node | undefined {
    return isAlias(node) ? node.resolve(this.document) : isNode(node) ? node : undefined;
  }

  private child(map: Node | undefined, key: string, merges: number): Node | undefined {
    if (!isMap(map)) return undefined;
    const [own, merged] = [pairOf(map, key), this.resolved(pairOf(map, "<<")?.value)];
    if (own || !merged || !merges) return this.resolved(own?.value);
    return (isSeq(merged) ? merged.items : [merged])
      .map((each) => this.child(this.resolved(each), key, merges - 1))
      .find(Boolean);
  }

  text(path: Path): string | null {
    const node = this.at(path);
    return isScalar(node) && node.value !== null ? String(node.value) : null;
  }

  /** As it would be typed by itself. */
  yaml(path: Path): string {
    const [node, alone] = [this.at(path), parseDocument("", READING) as Document];
    if (!node || (isScalar(node) && node.value === null)) return "";
    alone.contents = node;
    return alone.toString({ ...WRITING, verifyAliasOrder: false }).trimEnd();
  }

  holdsCollection(path: Path): boolean {
    return isCollection(this.at(path));
  }

  private get stepPairs(): Pair[] {
    const steps = this.at(["steps"]);
    return isMap(steps) ? steps.items : [];
  }

  linked(step: string, link: Link): string[] {
    const [node, text] = [this.at(["steps", step, link]), this.text(["steps", step, link])];
    if (isSeq(node))
      return node.items
        .map((item) => this.resolved(item))
        .flatMap((item) => (isScalar(item) ? [item.source ?? String(item.value)] : []));
    if (!text) return [];
    return this.at(["steps", text]) ? [text] : text.split(/[,，]/).map((name) => name.trim());
  }

  steps(): DraftStep[] {
    const lineAt = (offset = 0) => this.lines.linePos(offset).line;
    return this.stepPairs.map((pair) => {
      const name = keyOf(pair);
      const [has, caught] = [(key: string) => !!this.at(["steps", name, key]), this.linked(name, "catch")];
      const [from, to] = [(pair.key as Node | null)?.range?.[0], ((pair.value ?? pair.key) as Node | null)?.range?.[1]];
      return {
        name,
        after: [...this.linked(name, "after"), ...caught],
        catch: caught,
        use: this.text(["steps", name, "use"]) ?? "?",
        when: this.text(["steps", name, "when"]),
        loops: has("for_each") || has("until"),
        hasUndo: has("undo"),
        firstLine: lineAt(from),
        lastLine: lineAt((to ?? 1) - 1),
      };
    });
  }

  /** The mapping at this path, made if it is missing, and copied if it is shared through an alias. */
  private own(path: Path): YAMLMap {
    if (!isMap(this.document.contents)) this.document.contents = new YAMLMap();
    return path.reduce((map, key) => {
      const [written, inherited] = [pairOf(map, key)?.value, this.child(map, key, MOST_MERGES)];
      if (isMap(written)) return written;
      const made = isMap(inherited)
        ? Object.assign(inherited.clone() as YAMLMap, { anchor: undefined })
        : new YAMLMap();
      put(map, key, made);
      return made;
    }, this.document.contents as YAMLMap);
  }

  /** With no node, the key is removed. */
  private set(path: Path, node: Node | undefined) {
    const [above, key] = [path.slice(0, -1), path.at(-1) ?? ""];
    const map = this.own(above);
    if (node) put(map, key, node);
    else map.items = map.items.filter((pair) => keyOf(pair) !== key);
    if (!map.items.length && above.at(-1) === "with" && above.length > 2) this.set(above, undefined);
  }

  setText(path: Path, text: string) {
    this.set(path, text ? scalar(text) : undefined);
  }

  /** Throws if it is not YAML, or is cut off. A template by itself is taken as text, where YAML would see a mapping. */
  setYaml(path: Path, yaml: string) {
    if (!yaml.trim() || yaml.trimStart().startsWith("{{")) return this.setText(path, yaml.trim());
    const { errors, contents } = parseDocument(yaml, READING);
    if (errors[0]) throw errors[0];
    const known = cuttingComments(this.yaml(path));
    const cut = cuttingComments(yaml).find((comment) => !known.includes(comment));
    if (cut) throw new CutOff(cut);
    this.set(path, contents ?? undefined);
  }

  copyFrom(other: Draft, path: Path) {
    this.set(path, other.at(path)?.clone() as Node | undefined);
  }

  setLinks(step: string, link: Link, names: string[]) {
    const list = Object.assign(new YAMLSeq(), { flow: true, items: [...new Set(names)].map(scalar) });
    this.set(["steps", step, link], names.length ? list : undefined);
  }

  /** Gives its name, which is its kind's, numbered if that is taken. */
  addStep(kind: string): string {
    const taken = new Set(this.stepPairs.map(keyOf));
    let name = kind;
    for (let number = 2; taken.has(name); number++) name = `${kind}_${number}`;
    if (!taken.size) this.own(["steps"]).flow = false;
    this.setText(["steps", name, "use"], kind);
    return name;
  }

  unlink(from: string, to: string) {
    this.relink(from, [], [to]);
  }

  removeStep(name: string) {
    this.relink(name, []);
    this.set(["steps", name], undefined);
  }

  /** Links and templates follow. */
  renameStep(name: string, to: string) {
    this.relink(name, [to]);
    const pair = this.stepPairs.find((each) => keyOf(each) === name);
    if (pair) pair.key = keeping(pair.key, scalar(to));
    const escaped = name.replace(/[^\p{L}\p{N}_ ]/gu, (sign) => `\\u{${sign.codePointAt(0)?.toString(16)}}`);
    const mention = new RegExp(
      `(?<![\\w.])(steps|errors)(\\.${escaped}(?![\\p{L}\\p{N}_])|\\[(['"])${escaped}\\3\\])`,
      "gu",
    );
    const access = /^[\p{L}_][\p{L}\p{N}_]*$/u.test(to) ? `.${to}` : `[${JSON.stringify(to)}]`;
    const follow = (code: string) => code.replace(mention, (_, root) => root + access);
    visit(this.document, {
      Scalar(_, node, above) {
        if (typeof node.value !== "string") return;
        const holder = above.at(-1);
        const isExpression = holder instanceof Pair && ["when", "until", "for_each"].includes(keyOf(holder));
        node.value = isExpression ? follow(node.value) : node.value.replace(/\{[{%].*?[%}]\}/gs, follow);
      },
    });
  }

  private relink(name: string, instead: string[], steps = this.stepPairs.map(keyOf)) {
    for (const step of steps) {
      for (const link of ["after", "catch"] as const) {
        const names = this.linked(step, link);
        if (names.includes(name))
          this.setLinks(
            step,
            link,
            names.flatMap((each) => (each === name ? instead : each)),
          );
      }
    }
  }
}

/** Quoted where the server would otherwise read a number or a truth value. */
function scalar(text: string): Scalar {
  const isPlainWord = /^[\w.+-]+$/.test(text) && text !== "-";
  return Object.assign(
    new Scalar(text),
    isPlainWord && typeof parse(text) !== "string" && { type: Scalar.QUOTE_DOUBLE },
  );
}

/** The new node, with the comments and the anchor of the one that it replaces. */
function keeping(old: unknown, node: Node): Node {
  if (!isNode(old) || isAlias(old)) return node;
  const { comment, commentBefore, spaceBefore, anchor } = old;
  return Object.assign(node, {
    comment: node.comment ?? comment,
    commentBefore: node.commentBefore ?? commentBefore,
    spaceBefore,
    anchor,
  });
}

function put(map: YAMLMap, key: string, node: Node) {
  const pair = pairOf(map, key);
  if (pair) pair.value = keeping(pair.value, node);
  else {
    // A flow reads best with its steps last, and a step with its arguments last.
    const last = map.items.findIndex((each) => ["steps", "with"].includes(keyOf(each)) && isCollection(each.value));
    map.items.splice(last < 0 ? map.items.length : last, 0, new Pair(scalar(key), node));
  }
}
