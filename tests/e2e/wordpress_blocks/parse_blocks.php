<?php

/**
 * Answers ?parse-blocks with a page on which the editor parses each text of texts.json, and lists its invalid blocks.
 */

declare(strict_types=1);

add_action('template_redirect', function (): void {
    if (!isset($_GET['parse-blocks'])) {
        return;
    }
    $texts = json_encode(json_decode(file_get_contents(ABSPATH . 'texts.json')), JSON_HEX_TAG);
    echo '<!doctype html><meta charset="utf-8"><body><output></output>';
    wp_print_scripts(['wp-blocks', 'wp-block-library', 'wp-format-library']);
    echo <<<HTML
        <script>
          const all = (blocks) => blocks.flatMap((block) => [block, ...all(block.innerBlocks)]);
          const isInvalid = (block) => !block.isValid || block.name === "core/missing";
          const invalid = (text) => all(wp.blocks.parse(text)).filter(isInvalid).map((block) => block.name);
          try {
            wp.blockLibrary.registerCoreBlocks();
            document.querySelector("output").textContent = JSON.stringify($texts.map(invalid));
          } catch (error) {
            document.querySelector("output").textContent = error.stack;
          }
        </script>
        HTML;
    exit;
}, 0);
