<?php

/**
 * A stand-in for the Redirection plugin: its two tables, and as much of its rule class as sitemend's plugin calls.
 */

function install_redirection(): void
{
    global $wpdb;
    $wpdb->query("CREATE TABLE wp_redirection_groups (id INT, module_id INT, status TEXT)");
    $wpdb->query("INSERT INTO wp_redirection_groups VALUES (1, 2, 'enabled'), (2, 1, 'enabled')");
    $wpdb->query("CREATE TABLE wp_redirection_items (
        id INT AUTO_INCREMENT PRIMARY KEY, url TEXT, title TEXT, regex INT DEFAULT 0, position INT DEFAULT 0,
        last_count INT DEFAULT 0, group_id INT DEFAULT 2, status VARCHAR(9) DEFAULT 'enabled',
        match_type VARCHAR(9) DEFAULT 'url', action_type VARCHAR(9) DEFAULT 'url', action_code INT DEFAULT 301,
        action_data TEXT)");
    update_option('redirection_options', ['database' => '4.2']);
}

final class Red_Item
{
    private function __construct(private array $row)
    {
    }

    public static function create(array $details): self
    {
        global $wpdb;
        unset($details['match_data']);
        $wpdb->insert('wp_redirection_items', ['action_data' => $details['action_data']['url']] + $details);
        return self::get_by_id($wpdb->insert_id);
    }

    public static function get_by_id(int $id): self|false
    {
        $row = $GLOBALS['wpdb']->get_row("SELECT * FROM wp_redirection_items WHERE id = $id", ARRAY_A);
        return $row ? new self($row) : false;
    }

    public function get_id(): int
    {
        return (int) $this->row['id'];
    }

    public function is_enabled(): bool
    {
        return $this->row['status'] === 'enabled';
    }

    public function to_json(): array
    {
        $action = ['action_code' => (int) $this->row['action_code'], 'action_data' => ['url' => $this->row['action_data']]];
        return $action + $this->row;
    }

    public function visit(): void
    {
        $GLOBALS['wpdb']->query("UPDATE wp_redirection_items SET last_count = last_count + 1 WHERE id = {$this->get_id()}");
    }

    public function delete(): void
    {
        $GLOBALS['wpdb']->delete('wp_redirection_items', ['id' => $this->get_id()]);
    }

    public function get_match(string $url): self|false
    {
        return $url === $this->row['url'] ? $this : false;
    }

    public function run(): void
    {
        $target = apply_filters('redirection_url_target', $this->row['action_data']);
        if ($target && wp_redirect(home_url($target), (int) $this->row['action_code'], 'redirection')) {
            exit;
        }
    }
}

// Like Redirection, this follows a rule for the page type 404 by itself.
add_action('template_redirect', function (): void {
    global $wpdb;
    $sql = "SELECT id FROM wp_redirection_items WHERE url = %s AND match_type = 'page' AND status = 'enabled'";
    $id = is_404() ? $wpdb->get_var($wpdb->prepare($sql, $_SERVER['REQUEST_URI'])) : null;
    if ($id) {
        Red_Item::get_by_id((int) $id)->run();
    }
});
