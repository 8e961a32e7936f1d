import { Checkbox, MultiSelect, Stack, Text, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, bodyOf, keyed, type Shapes } from "@/api/client";
import { flowQuery } from "@/api/queries";
import { runAddress } from "@/ui/address";
import { ActionDialog, BudgetFields } from "@/ui/forms";
import { Loaded } from "@/ui/Loaded";
import { propertiesOf, readFields, SchemaFields, type Typed } from "@/ui/SchemaFields";
import { useText } from "./text";

export function StartDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const [t, navigate, flow] = [useText(), useNavigate(), useQuery(flowQuery(name))];
  const [typed, setTyped] = useState<Typed>(new Map());
  const [options, setOptions] = useState<Partial<Shapes["Start"]>>({});
  const change = (changes: Partial<Shapes["Start"]>) => setOptions((was) => ({ ...was, ...changes }));
  const act = async (key: string) => {
    const body = { ...options, flow: name, input: readFields(flow.data?.inputSchema, typed) };
    return bodyOf(api.POST("/api/runs", { body, ...(options.key ? {} : keyed(key)) }));
  };
  return (
    <ActionDialog
      title={t.startTitle(name)}
      confirm={t.start}
      disabled={!flow.data}
      act={act}
      onDone={(run) => navigate(runAddress(run.id))}
      onClose={onClose}
    >
      <Loaded query={flow}>
        {({ inputSchema, steps }) => (
          <>
            {!propertiesOf(inputSchema).length && <Text c="dimmed">{t.noInput}</Text>}
            <SchemaFields schema={inputSchema} typed={typed} onChange={setTyped} />
            <details className="folded">
              <summary>{t.options}</summary>
              <Stack pt="sm">
                <TextInput
                  label={t.key}
                  description={t.keyHint}
                  onChange={({ target }) => change({ key: target.value.trim() || null })}
                />
                <BudgetFields budget={{}} onChange={change} />
                <MultiSelect
                  label={t.breakpoints}
                  data={steps.map((step) => step.name)}
                  searchable
                  limit={100}
                  onChange={(breakpoints) => change({ breakpoints })}
                />
                <Checkbox label={t.singleStep} onChange={({ target }) => change({ singleStep: target.checked })} />
              </Stack>
            </details>
          </>
        )}
      </Loaded>
    </ActionDialog>
  );
}
