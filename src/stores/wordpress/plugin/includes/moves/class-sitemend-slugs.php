<?php
/**
 * Finds posts and terms by their slugs.
 *
 * @package sitemend
 */

/**
 * Each query here uses an index and has a limit.
 */
final class Sitemend_Slugs {
	const MAX_NAMESAKES = 100;
	const MAX_DRAFTS    = 10000;

	/**
	 * The posts that have no slug yet, by the one that their title will give. A REST request may ask for many.
	 *
	 * @var array<string, int[]>|null
	 */
	private ?array $drafts = null;

	/**
	 * Whether a query has failed, so that an empty answer says nothing.
	 *
	 * @var bool
	 */
	public bool $has_failed = false;

	/**
	 * Whether the site has more drafts without a slug than were looked at.
	 *
	 * @var bool
	 */
	public bool $has_more_drafts = false;

	/**
	 * Runs a query, and notes whether it fails.
	 *
	 * @param string $sql The prepared query.
	 * @return stdClass[]
	 */
	public function rows( string $sql ): array {
		global $wpdb;

		$rows             = $wpdb->get_results( $sql ); // phpcs:ignore WordPress.DB.PreparedSQL
		$this->has_failed = $this->has_failed || '' !== (string) $wpdb->last_error;
		return (array) $rows;
	}

	/**
	 * Returns the SQL condition that a column is like any of some patterns. The caller must check each row again.
	 *
	 * @param string   $column   The column.
	 * @param string[] $patterns In these, `*` stands for any text.
	 */
	public static function like_any( string $column, array $patterns ): string {
		global $wpdb;

		// MySQL and SQLite escape wildcards differently, so any one character may stand for one.
		$like = static fn( string $pattern ): string => $wpdb->prepare( "$column LIKE %s", strtr( $pattern, '%\\*', '__%' ) ); // phpcs:ignore WordPress.DB.PreparedSQL
		return '(' . implode( ' OR ', array_map( $like, array_unique( $patterns ) ) ) . ')';
	}

	/**
	 * Lists the posts of any status that have the slug, or will have it. Those that are not published come first.
	 *
	 * @param string $slug The slug.
	 * @return Sitemend_Content[]
	 */
	public function posts( string $slug ): array {
		global $wpdb;

		if ( '' === $slug ) {
			return array();
		}
		$rows = $this->rows(
			$wpdb->prepare(
				"SELECT ID FROM $wpdb->posts WHERE post_name IN (%s, %s) AND post_type NOT IN ('revision', 'nav_menu_item')
				ORDER BY CASE WHEN post_status IN ('publish', 'inherit') THEN 1 ELSE 0 END, ID LIMIT %d",
				$slug,
				"{$slug}__trashed",
				self::MAX_NAMESAKES
			)
		);
		return self::load( array_merge( array_slice( $this->drafts()[ $slug ] ?? array(), 0, self::MAX_NAMESAKES ), array_column( $rows, 'ID' ) ) );
	}

	/**
	 * Lists the posts whose meta has one of the slugs, by that slug.
	 *
	 * @param string   $key   Either `_wp_old_slug`, or `_wp_desired_post_slug` for a post in the trash.
	 * @param string[] $slugs The slugs.
	 * @return array<string, Sitemend_Content[]>
	 */
	public function posts_by_meta( string $key, array $slugs ): array {
		global $wpdb;

		$slugs = array_values( array_filter( $slugs, 'strlen' ) );
		if ( ! $slugs ) {
			return array();
		}
		$marks = implode( ', ', array_fill( 0, count( $slugs ), '%s' ) );
		$sql   = "SELECT post_id, meta_value FROM $wpdb->postmeta WHERE meta_key = %s AND meta_value IN ($marks) LIMIT %d";
		$ids   = array();
		foreach ( $this->rows( $wpdb->prepare( $sql, array_merge( array( $key ), $slugs, array( self::MAX_NAMESAKES * count( $slugs ) ) ) ) ) as $row ) { // phpcs:ignore WordPress.DB.PreparedSQL
			$ids[ $row->meta_value ][] = $row->post_id;
		}
		return array_map( array( self::class, 'load' ), $ids );
	}

	/**
	 * Lists the terms of any taxonomy that have the slug.
	 *
	 * @param string $slug The slug.
	 * @return Sitemend_Content[]
	 */
	public function terms( string $slug ): array {
		global $wpdb;

		$rows = $this->rows( $wpdb->prepare( "SELECT term_id FROM $wpdb->terms WHERE slug = %s AND slug <> '' LIMIT %d", $slug, self::MAX_NAMESAKES ) );
		return self::load( array_column( $rows, 'term_id' ), 'term' );
	}

	/**
	 * Loads those of some posts or terms that exist.
	 *
	 * @param array<int|string> $ids  Their ids.
	 * @param string            $kind Either `post` or `term`.
	 * @return Sitemend_Content[]
	 */
	public static function load( array $ids, string $kind = 'post' ): array {
		$ids = array_unique( array_map( 'intval', $ids ) );
		if ( 'post' === $kind ) {
			_prime_post_caches( $ids, false, false );
		}
		return array_values( array_filter( array_map( static fn( int $id ) => Sitemend_Content::find( "$kind:$id" ), $ids ) ) );
	}

	/**
	 * Returns the newest posts that have no slug, by the one that their title will give.
	 *
	 * @return array<string, int[]>
	 */
	private function drafts(): array {
		global $wpdb;

		if ( null === $this->drafts ) {
			// The range holds every name that starts with `__trashed`, as that of a trashed draft does.
			$rows = $this->rows(
				$wpdb->prepare(
					"SELECT ID, post_title FROM $wpdb->posts WHERE (post_name = '' OR (post_name >= '__trashed' AND post_name < '__trashee'))
					AND post_title <> '' AND post_status <> 'auto-draft' AND post_type NOT IN ('revision', 'nav_menu_item') ORDER BY ID + 0 DESC LIMIT %d",
					self::MAX_DRAFTS + 1
				)
			);

			$this->has_more_drafts = count( $rows ) > self::MAX_DRAFTS;
			$this->drafts          = array();
			foreach ( $rows as $row ) {
				$this->drafts[ sanitize_title( $row->post_title ) ][] = (int) $row->ID;
			}
		}
		return $this->drafts;
	}
}
