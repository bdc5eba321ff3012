// @ts-check
// Writes Ghost's config into the working directory: the given port, and nothing that reaches another host.
import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";

/** @type {(path: string) => any} */
const shipped = (path) => JSON.parse(readFileSync(`${process.argv[2]}/core/server/data/schema/${path}`, "utf8"));

/** @type {(name: string, value: unknown) => string} */
const save = (name, value) => {
  writeFileSync(name, JSON.stringify(value));
  return resolve(name);
};

const fixtures = shipped("fixtures/fixtures.json");
for (const model of fixtures.models) {
  if (model.name === "Post") model.entries = [];
}

const settings = shipped("default-settings/default-settings.json");
const quiet = {
  cover_image: "",
  facebook: "",
  twitter: "",
  navigation: '[{"label":"Home","url":"/"},{"label":"Feed","url":"/rss/"}]',
  comments_enabled: "off",
  explore_ping: "false",
  social_web: "false",
};
for (const group of Object.values(settings)) {
  for (const [name, value] of Object.entries(quiet)) {
    if (group[name]) group[name].defaultValue = value;
  }
}

const port = Number(process.argv[3]);

save("config.production.json", {
  url: `http://127.0.0.1:${port}/`,
  server: { host: "127.0.0.1", port },
  database: { client: "mysql", connection: { socketPath: resolve("db.sock"), user: "root", database: "ghost" } },
  paths: {
    contentPath: resolve("content"),
    fixtures: save("fixtures.json", fixtures),
    defaultSettings: save("settings.json", settings),
  },
  logging: { transports: ["stdout"] },
  mail: { transport: "stub" },
  security: { staffDeviceVerification: false, allowWebhookInternalIPs: true },
  privacy: { useTinfoil: true, useStructuredData: true },
  updateCheck: { url: "" },
  explore: { update_url: "", testimonials_url: "" },
  machinePayments: { x402: { enabled: false } },
  portal: { url: false },
  comments: { url: false },
  sodoSearch: { url: false },
});
