// Publishes as agents and importers do, on the site of tests/e2e/daemon/wordpress_publishing.
import assert from "node:assert/strict";

const [, site, given] = process.argv.slice(2);
/** @type {Record<string, string>} */
const passwords = JSON.parse(given);
const DEAD = '<p>Read <a href="/old-guide/">the guide</a>.</p>';
const NAMED = /“\/old-guide\/” \(the guide\): 404 Not Found\. Correction: “\/blog\/tripods\/”/;

/** @param {string} route @param {object | Blob} [body] */
async function rest(route, body, user = "author") {
  const headers = new Headers([body instanceof Blob ? ["content-disposition", "attachment; filename=notes.txt"] : ["content-type", "application/json"]]);
  if (user) headers.set("authorization", `Basic ${btoa(`${user}:${passwords[user]}`)}`);
  const sent = { headers, method: body ? "POST" : "GET", body: body instanceof Blob ? body : JSON.stringify(body) };
  const answer = await fetch(`${site}?rest_route=${route}`, sent);
  return { http: answer.status, ...(await answer.json()) };
}
/** @param {object} post */
const create = (post, user = "author") => rest("/wp/v2/posts", { title: "A post", status: "publish", ...post }, user);
/** @param {number} id */
const stored = (id) => rest(`/wp/v2/posts/${id}&context=edit`);
/** @param {{ http: number, code: string, message: string }} answer */
function isRefused({ http, code, message }, named = NAMED) {
  assert.deepEqual([http, code], [422, "sitemend_publication_refused"]);
  assert.match(message, named);
}
/** @param {string[]} addresses */
const linksTo = (...addresses) => addresses.map((address) => `<p><a href="${address}">More</a></p>`).join("");

// Publishing and scheduling are refused, and nothing is stored.
isRefused(await create({ title: "Refused", content: DEAD }));
isRefused(await create({ title: "Refused", content: DEAD, status: "future", date: "2099-01-01T00:00:00" }));
isRefused(await create({ title: "Refused at the cafÃ©" }), /Title: “.*Ã©”.*Correction: “.*é”/);
isRefused(await create({ title: "Refused", content: linksTo("/blog/tripdos/") }), /Did you mean \/blog\/tripods\/\?/);
isRefused(await create({ title: "Refused", meta: { footnotes: JSON.stringify([{ id: "a", content: DEAD }]) } }), /Footnotes: “\/old-guide\/”/);
assert.equal((await rest("/wp/v2/posts&search=Refused&status=publish,future,draft"))[0], undefined);

// A draft is always saved, and an autosave is no way round.
const draft = await create({ content: DEAD, status: "draft" });
assert.equal(draft.http, 201);
isRefused(await rest(`/wp/v2/posts/${draft.id}`, { status: "publish" }));
assert.equal((await rest(`/wp/v2/posts/${draft.id}/autosaves`, { status: "publish", content: `${DEAD}More.` })).http, 200);
const autosaved = await stored(draft.id);
assert.deepEqual([autosaved.status, autosaved.content.raw], ["draft", `${DEAD}More.`]);

// An old defect blocks no edit. A new one does, and the post stays published.
const { id, content } = (await rest("/wp/v2/posts&slug=aged&context=edit"))[0];
const edited = `${content.raw}<p>An unrelated edit.</p>`;
assert.equal((await rest(`/wp/v2/posts/${id}`, { content: edited })).http, 200);
const refusal = await rest(`/wp/v2/posts/${id}`, { content: edited + DEAD });
isRefused(refusal);
assert.deepEqual(refusal.data.findings.map((/** @type {{ found: string }} */ { found }) => found), ["/old-guide/"]);
assert.equal((await rest(`/wp/v2/posts/${id}/autosaves`, { content: edited + DEAD })).http, 200);
const kept = await stored(id);
assert.deepEqual([kept.status, kept.content.raw], ["publish", edited]);
assert.equal((await rest(`/wp/v2/posts/${id}`, { content: edited + DEAD, status: "draft" })).http, 200);

// What no sweep has seen is not dead, nor is the post itself, or one that is scheduled before it.
const term = await rest("/wp/v2/categories", { name: "Fresh" }, "editor");
const upload = await rest("/wp/v2/media", new Blob(["Notes."], { type: "text/plain" }));
const fresh = await create({ title: "Fresh", content: "New." });
const own = [`/?p=${draft.id}`, "/blog/mine/", "/blog/mine/2/"];
const sound = await rest(`/wp/v2/posts/${draft.id}`, { status: "publish", slug: "mine", content: linksTo(term.link, upload.source_url, fresh.link, ...own) });
assert.equal(sound.http, 200, sound.message);
await create({ title: "Part one", content: "One.", status: "future", date: "2099-01-01T00:00:00" });
isRefused(await create({ content: linksTo("/blog/part-one/") }), /cannot see “Part one” \(Scheduled\)/);
assert.equal((await create({ content: linksTo("/blog/part-one/"), status: "future", date: "2099-02-01T00:00:00" })).http, 201);
isRefused(await create({ content: '<img src="/wp-content/uploads/lost.png" alt="">' }), /lost\.png”: 404/);

// An author learns nothing of another's unpublished posts.
const hidden = await create({ title: "Secret merger", slug: "merger", status: "draft" }, "editor");
const prying = { content: linksTo("/old-plans/", `/?p=${hidden.id}`) };
for (const answer of [await create(prying), await rest(`/sitemend/v1/findings/${draft.id}`, prying)]) {
  assert.equal((answer.data ?? answer).findings.length, 2);
  assert.doesNotMatch(JSON.stringify(answer), /secret|merger|draft/i);
}
isRefused(await create(prying, "editor"), /Correction: “\/blog\/secret-plans\/”.*cannot see “Secret merger” \(Draft\)/);
for (const route of [hidden.id, `${hidden.id}&id=${draft.id}`, 0, 999999]) {
  assert.equal((await rest(`/sitemend/v1/findings/${route}`, {})).http, 403);
}
assert.equal((await rest(`/sitemend/v1/findings/${draft.id}`, {}, "")).http, 401);

/** Calls an XML-RPC method with a post's fields. @param {string} method @param {Record<string, string>} fields @param {number[]} ids */
async function remoteCall(method, fields, ...ids) {
  const members = Object.entries(fields).map(([name, text]) => `<member><name>${name}</name><value><string>${text.replaceAll("<", "&lt;")}</string></value></member>`);
  const values = ["<int>1</int>", "<string>author</string>", `<string>${passwords.author}</string>`, ...ids.map((id) => `<int>${id}</int>`)];
  const parameters = [...values, `<struct>${members.join("")}</struct>`].map((value) => `<param><value>${value}</value></param>`);
  const body = `<?xml version="1.0"?><methodCall><methodName>${method}</methodName><params>${parameters.join("")}</params></methodCall>`;
  return (await fetch(`${site}xmlrpc.php`, { method: "POST", body })).text();
}

assert.match(await remoteCall("wp.newPost", { post_title: "Remote", post_content: DEAD, post_status: "publish" }), NAMED);
assert.match(await remoteCall("metaWeblog.newPost", { title: "Remote", description: DEAD, post_status: "publish" }), /<int>422</);
assert.match(await remoteCall("wp.editPost", { post_content: DEAD }, fresh.id), NAMED);
assert.equal((await stored(fresh.id)).content.raw, "New.");
assert.doesNotMatch(await remoteCall("wp.newPost", { post_title: "Remote", post_content: DEAD, post_status: "draft" }), /fault/);
assert.doesNotMatch(await remoteCall("wp.editPost", { post_content: "Sound." }, fresh.id), /fault/);
