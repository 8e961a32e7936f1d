import { FileInput, PasswordInput, Stack, TagsInput, TextInput } from "@mantine/core";
import { useState } from "react";
import { api, bodyOf, keyed } from "@/api/client";
import { useWords } from "@/text/words";
import { ActionDialog } from "@/ui/forms";
import { useText } from "./text";

type Props = { taken: string[]; onAdded: (name: string, run: { id: string }) => void; onClose: () => void };

function inBase64(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

export function AddDialog({ taken, onAdded, onClose }: Props) {
  const [t, words] = [useText(), useWords()];
  const [typed, setTyped] = useState({ name: "", url: "", apiUrl: "", authorization: "" });
  const [[hide, setHide], [file, setFile]] = [useState<string[]>([]), useState<File | null>(null)];
  const field = (key: keyof typeof typed) => ({
    autoComplete: "off",
    spellCheck: false,
    value: typed[key],
    onChange: ({ target }: { target: { value: string } }) => setTyped({ ...typed, [key]: target.value }),
  });
  const [name, authorization] = [typed.name.trim(), typed.authorization.trim()];
  const act = async (key: string) => {
    const body = {
      name,
      url: typed.url.trim(),
      hide,
      openapi: file && (await inBase64(file)),
      apiUrl: typed.apiUrl.trim() || null,
      apiHeaders: authorization ? { Authorization: authorization } : null,
    };
    return bodyOf(api.POST("/api/data/sources", { body, ...keyed(key) }));
  };
  return (
    <ActionDialog title={t.add} confirm={t.addIt} act={act} onDone={(run) => onAdded(name, run)} onClose={onClose}>
      <TextInput
        label={words.name}
        description={taken.includes(name) && t.replaces}
        inputWrapperOrder={["label", "input", "description"]}
        required
        data-autofocus
        {...field("name")}
      />
      <TextInput
        label="URL"
        description={t.urlHint}
        placeholder="mysql://reader:password@host/shop"
        required
        {...field("url")}
      />
      <TagsInput
        label={t.toHide}
        description={t.toHideHint}
        placeholder="salaries, *.phone"
        splitChars={[",", "，"]}
        value={hide}
        onChange={setHide}
      />
      <details className="folded">
        <summary>{t.forChanges}</summary>
        <Stack pt="sm">
          <FileInput label={t.openapi} placeholder="JSON, YAML" clearable value={file} onChange={setFile} />
          <TextInput label={t.apiUrl} placeholder="https://erp.example.com/api" {...field("apiUrl")} />
          <PasswordInput label={t.authorization} placeholder="Bearer …" {...field("authorization")} />
        </Stack>
      </details>
    </ActionDialog>
  );
}
