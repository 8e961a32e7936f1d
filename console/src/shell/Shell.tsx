import { ActionIcon, AppShell, Burger, Group, Stack, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { LogOut } from "lucide-react";
import { useRef } from "react";
import { Link, matchPath, Outlet, ScrollRestoration, useLocation } from "react-router";
import { ApiError, type Shapes, token } from "@/api/client";
import { meQuery, queries, useMay } from "@/api/queries";
import { pick } from "@/text/language";
import { Failure, Loading } from "@/ui/Loaded";
import logo from "./logo.svg";
import { Preferences } from "./Preferences";
import { SignIn } from "./SignIn";
import { type Section, sections } from "./sections";
import { useText } from "./text";

const FIRST_APPLICATION = 100;

export function Shell() {
  const me = useQuery(meQuery);
  if (me.error instanceof ApiError && me.error.status === 401) return <SignIn />;
  if (me.data) return <Frame me={me.data} />;
  return me.error ? <Failure error={me.error} retry={me.refetch} /> : <Loading />;
}

function Frame({ me }: { me: Shapes["Me"] }) {
  const t = useText();
  const [opened, menu] = useDisclosure();
  const main = useRef<HTMLElement>(null);
  const entries = sections.flatMap(({ entry }) => entry ?? []).sort((a, b) => a.order - b.order);
  const firstApplication = entries.find((entry) => entry.order >= FIRST_APPLICATION);
  const signOut = () => {
    token.forget();
    void queries.resetQueries();
  };
  return (
    <AppShell
      header={{ height: { base: 48, sm: 0 } }}
      navbar={{ width: 204, breakpoint: "sm", collapsed: { mobile: !opened } }}
      padding={{ base: "sm", md: "lg" }}
    >
      <button type="button" className="skip" onClick={() => main.current?.focus()}>
        {t.skip}
      </button>
      <AppShell.Header hiddenFrom="sm">
        <Group h="100%" px="sm">
          <Burger size="sm" opened={opened} onClick={menu.toggle} aria-label={t.menu} />
          <Brand />
        </Group>
      </AppShell.Header>
      <AppShell.Navbar p="sm" style={{ borderColor: "var(--line)" }}>
        <Group visibleFrom="sm" px={8} pt={8} pb="lg">
          <Brand />
        </Group>
        <Stack gap={2} flex={1} style={{ overflowY: "auto" }}>
          {entries.map((entry) => (
            <div key={entry.to}>
              {entry === firstApplication && (
                <Text size="xs" c="dimmed" px={10} pt="md" pb={4}>
                  {t.applications}
                </Text>
              )}
              <Entry entry={entry} onClick={menu.close} />
            </div>
          ))}
        </Stack>
        <Stack gap="sm" pt="sm">
          {token.get() && (
            <Group justify="space-between" wrap="nowrap" pl={4}>
              <div className="clipped">
                <Text fw={500} truncate>
                  {me.name}
                </Text>
                <Text size="xs" c="dimmed">
                  {t[me.role]}
                </Text>
              </div>
              <ActionIcon variant="default" aria-label={t.signOut} onClick={signOut}>
                <LogOut />
              </ActionIcon>
            </Group>
          )}
          <Preferences />
        </Stack>
      </AppShell.Navbar>
      <AppShell.Main ref={main} tabIndex={-1}>
        <Stack maw={1600} mx="auto">
          {sections.map(({ Banner }, at) => Banner && <Banner key={at} />)}
          <Outlet />
        </Stack>
      </AppShell.Main>
      <ScrollRestoration />
    </AppShell>
  );
}

function Brand() {
  return (
    <Group gap={10}>
      <img src={logo} width={26} height={26} alt="" />
      <Text fw={700} size="lg">
        Surefoot
      </Text>
    </Group>
  );
}

function Entry({ entry, onClick }: { entry: NonNullable<Section["entry"]>; onClick: () => void }) {
  const { pathname } = useLocation();
  const routes = sections.find((section) => section.entry === entry)?.routes ?? {};
  const isCurrent = Object.keys(routes).some((path) => matchPath(path, pathname));
  return (
    useMay(entry.role ?? "viewer") && (
      <Link aria-current={isCurrent ? "page" : undefined} to={entry.to} className="nav-link" onClick={onClick}>
        <entry.icon /> {pick(entry.label)} {entry.Count && <entry.Count />}
      </Link>
    )
  );
}
