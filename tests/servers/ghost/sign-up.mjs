// @ts-check
// Gives a new Ghost its owner and an integration, and prints that integration's Admin API key.
const url = process.argv[2];
const owner = { email: "owner@example.test", password: crypto.randomUUID() };

/** @type {(route: string, data: unknown, cookie?: string) => Promise<{text: string, cookie: string}>} */
const send = async (route, data, cookie = "") => {
  const headers = { "content-type": "application/json", origin: new URL(url).origin, cookie };
  const answer = await fetch(`${url}ghost/api/admin/${route}`, { method: "POST", headers, body: JSON.stringify(data) });
  // A session is stored only by the time that the body has ended.
  const text = await answer.text();
  if (!answer.ok) throw new Error(`${route} answered ${answer.status}: ${text}`);
  return { text, cookie: answer.headers.getSetCookie()[0]?.split(";")[0] ?? "" };
};

await send("authentication/setup/", { setup: [{ ...owner, name: "Owner", blogTitle: "Test site" }] });
const { cookie } = await send("session/", { username: owner.email, password: owner.password });
const { text } = await send("integrations/?include=api_keys", { integrations: [{ name: "Tests" }] }, cookie);
/** @type {{type: string, secret: string}[]} */
const keys = JSON.parse(text).integrations[0].api_keys;
console.log(JSON.stringify({ url, key: keys.find((key) => key.type === "admin")?.secret }));
