// Writes posts in WordPress's editors, on the site of tests/e2e/daemon/wordpress_publishing.
// With SCREENSHOTS set to a folder, it saves a picture of each view there.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import axe from "axe-core";
import { texts, withPage } from "./chromium.js";

const [daemon, site] = process.argv.slice(2);
const DEAD = '<p>Read <a href="/old-guide/">the guide</a>.</p>';
const NAMED = "“/old-guide/” (the guide): 404 Not Found. Correction: “/blog/tripods/”";
const PANEL = ".editor-post-publish-panel .sitemend-findings";
const PUBLISH = ".editor-post-publish-panel .editor-post-publish-button";
/** @param {string} html */
const paragraph = (html) => `<!-- wp:paragraph -->\n<p>${html}</p>\n<!-- /wp:paragraph -->\n\n`;

await withPage(daemon, async (dashboard) => {
  const context = await dashboard.browser().createBrowserContext();
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("dialog", (dialog) => (dialog.type() === "beforeunload" || faults.push("a dialog opened")) && dialog.accept());
  await page.setViewport({ width: 1280, height: 900 });

  /** Runs code with the editor's data at hand. @param {string} code @returns {Promise<any>} */
  const run = (code) => page.evaluate(`(async ({ select, dispatch }, editor = select("core/editor")) => ${code})(wp.data)`);
  /** @param {string} selector @param {string} text */
  const shows = (selector, text) =>
    page
      .waitForFunction((selector, text) => [...document.querySelectorAll(selector)].some((one) => one.textContent?.includes(text)), {}, selector, text)
      .catch(async () => assert.fail(`"${text}" is not in ${selector}: ${await texts(page, selector)} ${faults}`));
  /** @param {string} selector */
  const follow = (selector) => Promise.all([page.waitForNavigation(), page.$eval(selector, (one) => /** @type {HTMLElement} */ (one).click())]);
  /** @param {Record<string, string>} values */
  const fill = (values) =>
    page.evaluate((values) => Object.entries(values).forEach(([id, value]) => Object.assign(document.getElementById(id) ?? {}, { value })), values);
  /** @param {string} selector */
  const valueOf = (selector) => page.$eval(selector, (field) => /** @type {HTMLInputElement} */ (field).value);
  /** @param {string} name */
  const photograph = (name) => process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
  /** Asks the REST API as the author. @param {string} route @param {object} [body] @returns {Promise<any>} */
  const rest = async (route, body) => {
    const cookie = (await context.cookies()).map(({ name, value }) => `${name}=${value}`).join("; ");
    const nonce = await (await fetch(`${site}wp-admin/admin-ajax.php?action=rest-nonce`, { headers: { cookie } })).text();
    const headers = { cookie, "x-wp-nonce": nonce, "content-type": "application/json" };
    return (await fetch(`${site}?rest_route=/wp/v2/${route}`, { headers, method: body ? "POST" : "GET", body: JSON.stringify(body) })).json();
  };
  /** @param {number | string} id */
  const stored = async (id) => {
    const { status, content } = await rest(`posts/${id}&context=edit`);
    return [status, content.raw];
  };
  /** @param {number} id */
  const openBlockEditor = async (id) => {
    await page.goto(`${site}wp-admin/post.php?action=edit&post=${id}`);
    await page.waitForFunction("wp.data.select('core/block-editor').getBlockCount() > 0");
    await run(`dispatch("core/preferences").set("core/edit-post", "welcomeGuide", false)`);
    await page.waitForSelector(".components-modal__screen-overlay", { hidden: true });
  };
  const content = () => run("editor.getEditedPostContent()");
  /** Waits until the panel shows the findings on the present text. @param {string} panel */
  const isSettled = (panel) => page.waitForSelector(`${panel}[aria-busy=false]`);
  /** @param {string} found */
  const pressFix = (found, panel = PANEL) => page.locator(`${panel} button[aria-label$="${found}"]`).click();
  const invalidBlocks = () => run(`{
    const invalid = (blocks) => blocks.flatMap((block) => [...(block.isValid ? [] : [block.name]), ...invalid(block.innerBlocks)]);
    return invalid([...editor.getEditorBlocks(), ...wp.blocks.parse(editor.getEditedPostContent())]);
  }`);

  await page.goto(`${site}wp-login.php?redirect_to=${site}wp-admin/profile.php`);
  await Promise.all([page.waitForNavigation(), page.evaluate("user_login.value = 'author'; user_pass.value = 'author-login'; loginform.submit()")]);

  // The pre-publish panel shows the findings on text that is not saved, and all of it as text.
  const [oldAddress, newAddress] = [`${site}old-guide/`, `${site}blog/tripods/`];
  const everyBlock = readFileSync(new URL("../e2e/wordpress_blocks/blocks.html", import.meta.url), "utf8");
  const markup = '<a href="/nowhere/">&lt;img src=x onerror=alert(1)></a>';
  const written = paragraph(`📷 Zoë’s notes. ${markup}`) + everyBlock.replaceAll("{link}", oldAddress).replaceAll("{picture}", `${site}wp-includes/images/blank.gif`);
  const { id } = await rest("posts", { title: "Notes", content: written, status: "draft" });
  await openBlockEditor(id);
  await run(`dispatch("core/editor").editPost({ title: "Notes from the cafÃ©" })`);
  await page.locator(".editor-post-publish-panel__toggle").click();
  await shows(PANEL, "Correct 3 errors before you publish.");
  assert.deepEqual(await texts(page, `${PANEL} img`), []);
  await shows(`${PANEL} .sitemend-context`, "<img src=x onerror=alert(1)>");
  await page.evaluate(axe.source);
  assert.deepEqual(await page.evaluate(`axe.run("${PANEL}", { preload: false, iframes: false }).then(({ violations }) => violations.map(({ id }) => id))`), []);
  await page.$eval(PANEL, (panel) => panel.scrollIntoView());
  await photograph("panel");

  // The refusal names the link and its correction, and a draft can still be saved.
  await page.locator(PUBLISH).click();
  await shows(".components-notice.is-error", `Correction: “${newAddress}”`);
  await photograph("refused");
  await run(`dispatch("core/editor").savePost()`);
  const saved = await rest(`posts/${id}&context=edit`);
  assert.deepEqual([saved.status, saved.title.raw], ["draft", "Notes from the cafÃ©"]);

  // A fix changes every copy of the link and nothing else, leaves each block valid, and is one step of undo.
  await isSettled(PANEL);
  const before = await run("wp.blocks.serialize(editor.getEditorBlocks())");
  await pressFix(oldAddress);
  await shows(PANEL, "Correct 2 errors");
  assert.equal(await content(), before.replaceAll(oldAddress, newAddress));
  assert.deepEqual(await invalidBlocks(), []);
  await run(`dispatch("core/editor").undo()`);
  await shows(PANEL, "Correct 3 errors");
  assert.equal(await run("wp.blocks.serialize(editor.getEditorBlocks())"), before);

  // An edit that is made after the check, or while the fix is on its way, is kept.
  await run(`{
    const insert = (content) => dispatch("core/block-editor").insertBlocks(wp.blocks.createBlock("core/paragraph", { content }), 0, undefined, false);
    let isFirst = true;
    wp.apiFetch.use(async (request, next) => {
      const answer = await next(request);
      if (isFirst && request.path?.includes("findings")) [isFirst] = [false, insert("Typed meanwhile.")];
      return answer;
    });
    insert("Typed before.");
    await new Promise(requestAnimationFrame);
    document.querySelector('${PANEL} button[aria-label$="${oldAddress}"]').click();
  }`);
  await shows(PANEL, "Correct 2 errors");
  assert.equal(await content(), paragraph("Typed meanwhile.") + paragraph("Typed before.") + before.replaceAll(oldAddress, newAddress));

  await pressFix("Ã©");
  await shows(PANEL, "Correct 1 error");
  assert.equal(await run(`editor.getEditedPostAttribute("title")`), "Notes from the café");
  await run(`dispatch("core/block-editor").removeBlock(select("core/block-editor").getBlocks()[2].clientId, false)`);
  await shows(PANEL, "Found nothing to correct.");
  await page.locator(PUBLISH).click();
  await page.waitForFunction("wp.data.select('core/editor').isCurrentPostPublished()");
  // For an author, WordPress puts a space into each empty tag.
  assert.deepEqual(await stored(id), ["publish", (await content()).replaceAll('"/>', '" />')]);

  // An update has no pre-publish panel, so its refusal opens the sidebar. This post is one classic block.
  const [aged] = await rest("posts&slug=aged&context=edit");
  await openBlockEditor(aged.id);
  await run(`{
    const { clientId, attributes } = select("core/block-editor").getBlocks()[0];
    dispatch("core/block-editor").updateBlockAttributes(clientId, { content: attributes.content + '${DEAD}' });
  }`);
  await page.locator(".editor-post-publish-button").click();
  await shows(".components-notice.is-error", NAMED);
  await shows(".sitemend-findings", "Correct 1 error");
  assert.deepEqual(await stored(aged.id), ["publish", aged.content.raw]);
  await photograph("sidebar");
  await pressFix("/old-guide/", ".sitemend-findings");
  await shows(".sitemend-findings", "Found 2 things to correct.");
  await page.locator(".editor-post-publish-button").click();
  await shows(".components-snackbar", "updated");
  assert.match((await stored(aged.id))[1], /cafÃ©.*"\/vanished\/".*"\/blog\/tripods\/">the guide/s);

  // The classic editor saves a refused post as a draft, whose slug and date are still open.
  await page.evaluate("document.cookie = 'classic=1; path=/'; setUserSetting('editor', 'html')");
  await page.goto(`${site}wp-admin/post-new.php`);
  const text = `${DEAD} C:\\notes & "more" ${markup}`;
  await fill({ title: "Classic", content: text });
  await follow("#publish");
  await shows(".sitemend-notice.notice-error", NAMED);
  assert.deepEqual(await texts(page, "#message, .sitemend-notice img"), []);
  await photograph("classic-refused");
  const classic = await valueOf("#post_ID");
  const draft = await rest(`posts/${classic}&context=edit`);
  assert.deepEqual([draft.status, draft.slug, draft.title.raw], ["draft", "", "Classic"]);
  assert.ok(draft.content.raw.startsWith(`${DEAD} C:\\notes`), draft.content.raw);
  await follow("#save-post");
  await shows(".sitemend-notice.notice-warning", NAMED);
  await photograph("classic-notice");

  // Quick edit and bulk edit cannot publish it either.
  await page.goto(`${site}wp-admin/edit.php`);
  await page.$eval(`#post-${classic} .editinline`, (button) => /** @type {HTMLElement} */ (button).click());
  await page.select(`#edit-${classic} [name=_status]`, "publish");
  await page.locator(`#edit-${classic} .save`).click();
  await shows(`#edit-${classic} .error`, NAMED);
  await photograph("quick-edit");
  const bulk = { post_type: "post", action: "edit", bulk_edit: "1", "post[]": classic, _status: "publish", _wpnonce: await valueOf("#_wpnonce") };
  await page.goto(`${site}wp-admin/edit.php?${new URLSearchParams(bulk)}`, { referer: page.url() });
  await shows(".sitemend-notice", "“Classic” was not published.");
  assert.deepEqual(await stored(classic), ["draft", draft.content.raw]);

  // A refused update leaves the post as readers have it, and the author's text in the editor.
  const [older] = await rest("posts&slug=older&context=edit");
  const update = `${older.content.raw}${DEAD} C:\\notes &amp; more`;
  await page.goto(`${site}wp-admin/post.php?action=edit&post=${older.id}`);
  await fill({ title: 'Older "still"', content: update });
  await follow("#publish");
  await shows(".sitemend-notice.notice-error", NAMED);
  await photograph("classic-update");
  await page.reload();
  assert.deepEqual([await valueOf("#title"), await valueOf("#content")], ['Older "still"', update]);
  assert.deepEqual(await stored(older.id), ["publish", older.content.raw]);
  await fill({ content: update.replace("/old-guide/", "/blog/tripods/") });
  await follow("#publish");
  await shows("#message", "updated");
  assert.deepEqual(await texts(page, ".sitemend-notice.notice-info"), []);
  // A browser sends a form's line ends as CRLF.
  assert.deepEqual(await stored(older.id), ["publish", update.replace("/old-guide/", "/blog/tripods/").replaceAll("\n", "\r\n")]);

  // A held text never takes the place of a later edit.
  await fill({ content: update });
  await follow("#publish");
  await rest(`posts/${older.id}`, { content: "A later edit." });
  await page.reload();
  assert.equal(await valueOf("#content"), "A later edit.");
  assert.ok((await valueOf(".sitemend-notice textarea")).includes(update));
  await follow(".sitemend-notice a");
  assert.deepEqual(await texts(page, ".sitemend-notice"), []);
  assert.deepEqual(faults, []);
});
