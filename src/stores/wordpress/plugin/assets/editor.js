// The block editor's panel: sitemend's findings on the unsaved post, with a button for each safe fix.
(() => {
  /** @typedef {{ start: number, end: number, text: string }} Edit A range of UTF-8 bytes, and what replaces it. */
  /**
   * @typedef {object} Finding
   * @property {"title" | "content" | "excerpt" | "footnotes"} field
   * @property {string} rule
   * @property {string} severity
   * @property {string} key
   * @property {string} found
   * @property {string} context
   * @property {number} count
   * @property {string} message
   * @property {string | null} fix
   * @property {string | null} hint
   * @property {boolean} old
   * @property {boolean} refuses
   * @property {Edit[]} edits
   */
  /** @typedef {{ name: string, clientId: string, isValid?: boolean, attributes: Record<string, unknown>, innerBlocks: Block[] }} Block */
  /** @typedef {ReturnType<typeof readPost>} Post */
  /** @typedef {{ post: Post, findings: Finding[], unverified: string[] }} Verdict */

  // WordPress ships no types with its scripts.
  const { wp } = /** @type {any} */ (window);
  const { createElement: h, Fragment, useEffect, useRef, useState } = wp.element;
  const { select, dispatch, useSelect } = wp.data;
  const { __, _n, sprintf } = wp.i18n;
  const { parse, serialize } = wp.blocks;
  const { Button, PanelBody } = wp.components;
  // These moved in WordPress 6.6.
  const { PluginPrePublishPanel, PluginSidebar } = wp.editor.PluginPrePublishPanel ? wp.editor : wp.editPost;

  const EDITOR = "core/editor";
  const BETWEEN_BLOCKS = "\n\n";
  const PAUSE_IN_TYPING_MS = 1000;
  const MAX_TRIES = 3;
  const FIELD_NAMES = {
    title: __("Title", "sitemend"),
    content: __("Content", "sitemend"),
    excerpt: __("Excerpt", "sitemend"),
    footnotes: __("Footnotes", "sitemend"),
  };

  /** Reads the unsaved post. Its content is put together block by block, so that each edit can be traced to its block. */
  function readPost() {
    const editor = select(EDITOR);
    /** @param {string} name @returns {string} */
    const text = (name) => editor.getEditedPostAttribute(name) ?? "";
    /** @type {string[]} */
    const pieces = editor.getEditorBlocks().map((/** @type {Block} */ block) => serialize([block]));
    const fields = {
      title: text("title"),
      content: pieces.join(BETWEEN_BLOCKS),
      excerpt: text("excerpt"),
      footnotes: String(editor.getEditedPostAttribute("meta")?.footnotes ?? ""),
      slug: text("slug"),
      date: editor.isEditedPostDateFloating() ? "" : text("date"),
    };
    // The code editor changes the content before it changes the blocks.
    return { id: editor.getCurrentPostId(), pieces, fields, version: JSON.stringify([fields, editor.getEditedPostContent()]) };
  }

  /** @returns {Promise<Verdict>} */
  async function check() {
    const post = readPost();
    return { post, ...(await wp.apiFetch({ path: `/sitemend/v1/findings/${post.id}`, method: "POST", data: post.fields })) };
  }

  /** Makes the edits in texts that were sent as one. @param {string[]} pieces @param {Edit[]} edits */
  function edited(pieces, edits) {
    const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
    let [offset, made] = [0, 0];
    const results = pieces.map((piece) => {
      const bytes = new TextEncoder().encode(piece);
      let [result, done] = ["", 0];
      for (const { start, end, text } of edits.filter(({ start, end }) => start >= offset && end <= offset + bytes.length)) {
        result += decoder.decode(bytes.subarray(done, start - offset)) + text;
        [done, made] = [end - offset, made + 1];
      }
      offset += bytes.length + BETWEEN_BLOCKS.length;
      return result + decoder.decode(bytes.subarray(done));
    });
    if (made !== edits.length) throw new Error("an edit lies in no block");
    return results;
  }

  /**
   * Gives the editor's blocks what differs between two readings of their HTML. Whatever is not in that HTML, such as an
   * upload in progress, stays as it is. It fails where a block would not be valid.
   * @param {Block[]} blocks @param {Block[]} before @param {Block[]} after @returns {Block[]}
   */
  function withChanges(blocks, before, after) {
    if (before.length !== blocks.length || after.length !== blocks.length) throw new Error("the blocks read back as others");
    return blocks.map((block, index) => {
      const [old, fixed] = [before[index], after[index]];
      if (old.isValid === fixed.isValid && serialize([old]) === serialize([fixed])) return block;
      if (fixed.name !== block.name || block.isValid === false || !fixed.isValid) throw new Error("a block would be invalid");
      const names = Object.keys({ ...old.attributes, ...fixed.attributes });
      const changed = names.filter((name) => JSON.stringify(old.attributes[name]) !== JSON.stringify(fixed.attributes[name]));
      const attributes = { ...block.attributes, ...Object.fromEntries(changed.map((name) => [name, fixed.attributes[name]])) };
      const innerBlocks = withChanges(block.innerBlocks, old.innerBlocks, fixed.innerBlocks);
      return { ...fixed, clientId: block.clientId, attributes, innerBlocks };
    });
  }

  /** Makes a fix in the post that it was worked out for, as one step of the editor's undo. @param {Post} post @param {Finding} finding */
  function applyFix(post, { field, edits }) {
    if (field !== "content") {
      dispatch(EDITOR).editPost({ [field]: edited([post.fields[field]], edits)[0] });
      return;
    }
    const pieces = edited(post.pieces, edits);
    /** @param {Block} block @param {number} index */
    const fixed = (block, index) =>
      pieces[index] === post.pieces[index] ? block : withChanges([block], parse(post.pieces[index]), parse(pieces[index]))[0];
    dispatch(EDITOR).resetEditorBlocks(select(EDITOR).getEditorBlocks().map(fixed));
  }

  /** @param {Finding} finding */
  const isFixable = ({ field, edits }) => edits.length > 0 && field !== "footnotes";
  /** @param {Finding} finding */
  const identity = (finding) => JSON.stringify([finding.field, finding.rule, finding.key, finding.fix, isFixable(finding)]);

  /**
   * Makes the fix that was shown. If the post has changed since, the fix is first worked out again for the new text.
   * @param {Verdict} verdict @param {Finding} shown @returns {Promise<string>} Why it was not made, or nothing.
   */
  async function makeFix(verdict, shown) {
    for (let tries = 0; verdict.post.version !== readPost().version; tries++) {
      const again = tries < MAX_TRIES && (await check().catch(() => undefined));
      if (!again) return __("Nothing was changed, as the latest text could not be checked. Try again.", "sitemend");
      verdict = again;
    }
    const finding = verdict.findings.find((one) => identity(one) === identity(shown));
    if (!finding) return __("Nothing was changed, as that fix no longer applies.", "sitemend");
    try {
      applyFix(verdict.post, finding);
      return "";
    } catch {
      return __("Nothing was changed, as the fix would not leave its block valid. Correct it by hand.", "sitemend");
    }
  }

  /** Checks the post at once, and again after each edit. */
  function useVerdict() {
    /** @type {[{ verdict?: Verdict, isChecking?: boolean }, Function]} */
    const [state, setState] = useState({ isChecking: true });
    const [round, setRound] = useState(0);
    const isUrgent = useRef(true);
    /** @type {Record<string, unknown>} */
    const watched = useSelect((/** @type {Function} */ select) => {
      const { getEditorBlocks, getEditedPostAttribute: attribute } = select(EDITOR);
      const [title, excerpt, date] = ["title", "excerpt", "date"].map((name) => attribute(name));
      return { blocks: getEditorBlocks(), title, excerpt, date, footnotes: attribute("meta")?.footnotes };
    }, []);
    useEffect(() => {
      let isLatest = true;
      const run = async () => {
        isUrgent.current = false;
        const verdict = await check().catch(() => undefined);
        if (isLatest) setState({ verdict });
      };
      const timer = setTimeout(run, isUrgent.current ? 0 : PAUSE_IN_TYPING_MS);
      setState((/** @type {object} */ last) => ({ ...last, isChecking: true }));
      return () => {
        isLatest = false;
        clearTimeout(timer);
      };
    }, [round, ...Object.values(watched)]);
    const checkAgain = () => {
      isUrgent.current = true;
      setRound((/** @type {number} */ last) => last + 1);
    };
    return { ...state, checkAgain };
  }

  /** @param {{ finding: Finding, isBusy: boolean, onFix: () => void }} props */
  function FindingItem({ finding, isBusy, onFix }) {
    const { field, severity, found, context, count, message, fix, hint, old } = finding;
    const about = [FIELD_NAMES[field]];
    if (count > 1) about.push(sprintf(_n("%d time", "%d times", count, "sitemend"), count));
    if (old) about.push(__("published already", "sitemend"));
    const button = { variant: "secondary", disabled: isBusy, onClick: onFix, "aria-label": sprintf(__("Fix %s", "sitemend"), found) };
    return h(
      "li",
      { className: `is-${severity}` },
      h("p", null, h("strong", null, severity === "error" ? __("Error", "sitemend") : __("Warning", "sitemend")), ` · ${about.join(" · ")}`),
      h("p", null, h("code", null, found), `: ${message}`),
      context && context !== found && h("p", { className: "sitemend-context" }, context),
      fix !== null && h("p", null, __("Correction:", "sitemend"), " ", isFixable(finding) ? h("code", null, fix) : fix),
      hint && h("p", null, hint[0].toUpperCase() + hint.slice(1)),
      isFixable(finding) && h(Button, button, __("Fix", "sitemend")),
    );
  }

  /** @param {ReturnType<typeof useVerdict>} state */
  function summary({ verdict, isChecking }) {
    if (isChecking) return __("Checking…", "sitemend");
    if (!verdict) return __("sitemend could not check this post just now. You can publish it, and it will be checked afterwards.", "sitemend");
    const [all, refusing] = [verdict.findings.length, verdict.findings.filter(({ refuses }) => refuses).length];
    if (refusing) return sprintf(_n("Correct %d error before you publish.", "Correct %d errors before you publish.", refusing, "sitemend"), refusing);
    if (all) return sprintf(_n("Found %d thing to correct.", "Found %d things to correct.", all, "sitemend"), all);
    return __("Found nothing to correct.", "sitemend");
  }

  function Findings() {
    const state = useVerdict();
    const { verdict, isChecking, checkAgain } = state;
    const [failure, setFailure] = useState("");
    const [isBusy, setBusy] = useState(false);
    const container = useRef();
    /** @param {Verdict} verdict @param {Finding} finding */
    const fix = async (verdict, finding) => {
      // The button is about to go, and the keyboard's focus would go with it.
      container.current.focus({ preventScroll: true });
      setBusy(true);
      const failure = await makeFix(verdict, finding);
      wp.a11y.speak(failure || __("Fixed. The editor’s Undo takes it back.", "sitemend"));
      setFailure(failure);
      setBusy(false);
      checkAgain();
    };
    const unverified = verdict?.unverified.length ?? 0;
    const notChecked = _n("%d link could not be checked just now.", "%d links could not be checked just now.", unverified, "sitemend");
    return h(
      "div",
      { className: "sitemend-findings", ref: container, tabIndex: -1, "aria-busy": Boolean(isChecking || isBusy) },
      h("p", { role: "status" }, summary(state)),
      failure && h("p", { className: "sitemend-failure" }, failure),
      h("ul", null, verdict?.findings.map((finding) => h(FindingItem, { key: identity(finding), finding, isBusy, onFix: () => fix(verdict, finding) }))),
      unverified > 0 && h("p", null, sprintf(notChecked, unverified)),
      h(Button, { variant: "link", onClick: checkAgain }, __("Check again", "sitemend")),
    );
  }

  /** An update of a published post has no pre-publish panel, so the findings also have a sidebar. */
  function Panels() {
    const isPage = useSelect((/** @type {Function} */ select) => select("core").getPostType(select(EDITOR).getCurrentPostType())?.viewable, []);
    if (!isPage) return null;
    return h(
      Fragment,
      null,
      h(PluginPrePublishPanel, { title: "sitemend", initialOpen: true }, h(Findings)),
      h(PluginSidebar, { name: "findings", title: "sitemend" }, h(PanelBody, null, h(Findings))),
    );
  }

  /** The editor keeps the status that was refused among its edits, so "Save draft" would be refused too. */
  function recoverFromRefusal() {
    const { status } = select(EDITOR).getCurrentPost();
    dispatch(EDITOR).editPost({ status: status === "auto-draft" ? "draft" : status }, { undoIgnore: true });
    const panels = select(EDITOR).isPublishSidebarOpened ? select(EDITOR) : select("core/edit-post");
    if (!panels.isPublishSidebarOpened()) dispatch("core/edit-post").openGeneralSidebar("sitemend/findings");
  }

  wp.apiFetch.use(async (/** @type {object} */ request, /** @type {Function} */ next) => {
    try {
      return await next(request);
    } catch (error) {
      if (/** @type {{ code?: string }} */ (error)?.code === "sitemend_publication_refused") recoverFromRefusal();
      throw error;
    }
  });
  wp.plugins.registerPlugin("sitemend", { icon: "admin-links", render: Panels });
})();
