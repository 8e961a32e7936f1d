import { Button, Center, PasswordInput, Stack, Text, Title } from "@mantine/core";
import { useState } from "react";
import { token } from "@/api/client";
import { queries } from "@/api/queries";
import { Preferences } from "./Preferences";
import { useText } from "./text";

export function SignIn() {
  const t = useText();
  const [typed, setTyped] = useState("");
  return (
    <Center component="main" mih="100vh" p="md">
      <form
        className="panel"
        onSubmit={(event) => {
          event.preventDefault();
          // A header cannot hold everything that can be pasted.
          token.set(encodeURI(typed.trim().toWellFormed()));
          void queries.resetQueries();
        }}
      >
        <Stack p="xl" maw={420}>
          <Title>Surefoot</Title>
          <Text c="dimmed">{t.needsToken}</Text>
          <PasswordInput
            label={t.token}
            required
            withAsterisk={false}
            autoFocus
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
            error={token.get() && !typed && t.badToken}
          />
          <Button type="submit">{t.signIn}</Button>
          <Text c="dimmed" size="sm">
            {t.makeToken}
          </Text>
          <Preferences />
        </Stack>
      </form>
    </Center>
  );
}
