<?php
/**
 * Reads and writes a post's content.
 *
 * @package sitemend
 */

final class Sitemend_Documents {
	public static function add_routes(): void {
			$isWriter = static fn (): bool => current_user_can( 'edit_posts' ) || current_user_can( 'edit_pages' );
			$mayEdit = static fn ( WP_REST_Request $request): bool => get_post( (int) $request['id'] )
				? current_user_can( 'edit_post', (int) $request['id'] )
				: $isWriter();
			$text = array(
				'type' => 'string',
				'required' => true,
			);

			register_rest_route(
				'sitemend/v1',
				'/documents/(?P<id>\d+)',
				array(
					array(
						'methods' => 'GET',
						'callback' => array( self::class, 'read' ),
						'permission_callback' => $mayEdit,
					),
					array(
						'methods' => 'POST',
						'callback' => array( self::class, 'write' ),
						'permission_callback' => $mayEdit,
						'args' => array(
							'version' => $text,
							'content' => $text,
						),
					),
				)
			);
	}

		/** Post meta that shows the page to be made from something other than the post's content. */
	private const BUILDERS = array(
		'_elementor_edit_mode' => 'Elementor',
		'_elementor_data' => 'Elementor',
		'_fl_builder_enabled' => 'Beaver Builder',
		'_et_pb_use_builder' => 'Divi',
		'_wpb_vc_js_status' => 'WPBakery',
		'panels_data' => 'SiteOrigin Page Builder',
		'ct_builder_shortcodes' => 'Oxygen',
		'ct_builder_json' => 'Oxygen',
		'_bricks_page_content_2' => 'Bricks',
		'_breakdance_data' => 'Breakdance',
		'brizy_enabled' => 'Brizy',
		'tcb_editor_enabled' => 'Thrive Architect',
		'_wpcom_is_markdown' => 'Jetpack Markdown',
	);

		/**
		 * Content travels as base64, which firewalls and output filters leave alone.
		 *
		 * @return array<string, string|null>|WP_Error
		 */
	public static function read( WP_REST_Request $request ) {
		$row = self::row( (int) $request['id'] );
		if ( $row instanceof WP_Error ) {
			return $row;
		}
		return array(
			'type' => $row->post_type,
			'status' => $row->post_status,
			'title' => $row->post_title,
			'slug' => $row->post_name,
			'date' => $row->post_date_gmt,
			'modified' => $row->post_modified_gmt,
			'link' => (string) get_permalink( (int) $row->ID ),
			'edit' => admin_url( "post.php?post=$row->ID&action=edit" ),
			'content' => base64_encode( $row->post_content ),
			'version' => $row->version,
			'obstacle' => self::obstacle( $row ),
		);
	}

		/** @return array{version: string}|WP_Error The version that this write left. */
	public static function write( WP_REST_Request $request ) {
		global $wpdb;

		$id = (int) $request['id'];
		$row = self::row( $id );
		if ( $row instanceof WP_Error ) {
			return $row;
		}
		$content = base64_decode( $request['content'], true );
		if ( $content === false ) {
			return new WP_Error( 'sitemend_refused', 'the content is not base64', array( 'status' => 400 ) );
		}
		// In hex, because wpdb rejects all but ASCII in a query that names no table.
		$preview = $wpdb->get_row(
			$wpdb->prepare(
				"SELECT SHA2(kept, 256) AS version, HEX(CONVERT(kept USING $row->sent_as)) AS bytes
                 FROM (SELECT CONVERT(CONVERT(UNHEX(%s) USING $row->sent_as) USING $row->stored_as) AS kept) AS p",
				bin2hex( $content )
			)
		);
		if ( ! $preview ) {
			return Sitemend_Rest::database_error();
		}
		$obstacle = self::obstacle( $row ) ?? self::damage( $content );
		// An old table silently stores a question mark for each character that it cannot hold.
		if ( strcasecmp( (string) $preview->bytes, bin2hex( $content ) ) !== 0 ) {
			$obstacle ??= "the posts table ($row->stored_as) cannot hold the repaired text\nConvert it to utf8mb4.";
		}
		if ( $obstacle !== null ) {
			return new WP_Error( 'sitemend_refused', $obstacle, array( 'status' => 422 ) );
		}
		if ( self::isOpenInEditor( $id ) ) {
			return new WP_Error( 'sitemend_locked', 'someone has the post open in the editor', array( 'status' => 423 ) );
		}

		// One statement compares and writes, so it needs no transaction, which MyISAM lacks. It also passes by
		// wp_update_post, which would move the modified date, queue pings and tell subscribers.
		$changed = $wpdb->query(
			$wpdb->prepare(
				"UPDATE $wpdb->posts SET post_content = %s
                 WHERE ID = %d AND post_status = 'publish' AND SHA2(post_content, 256) = %s",
				$content,
				$id,
				$request['version']
			)
		);
		if ( $changed === false ) {
			return Sitemend_Rest::database_error();
		}
		// MySQL does not count a row that already has the new value.
		if ( $changed === 0 && ( $content !== $row->post_content || $request['version'] !== $row->version ) ) {
			return new WP_Error( 'sitemend_conflict', 'the post has changed since it was read', array( 'status' => 409 ) );
		}
		if ( $changed > 0 ) {
			clean_post_cache( $id );
			do_action( 'litespeed_purge_post', $id );
			do_action( 'sitemend_repaired', $id );
		}
		return array( 'version' => $preview->version );
	}

		/**
		 * From the database, as an object cache may be behind it.
		 *
		 * @return stdClass|WP_Error
		 */
	private static function row( int $id ) {
		global $wpdb;

		$row = $wpdb->get_row(
			$wpdb->prepare(
				"SELECT *, SHA2(post_content, 256) AS version, CHARSET(post_content) AS stored_as,
                 @@character_set_client AS sent_as FROM $wpdb->posts WHERE ID = %d",
				$id
			)
		);
		if ( $wpdb->last_error ) {
			return Sitemend_Rest::database_error();
		}
		if ( ! $row || ! is_post_type_viewable( $row->post_type ) ) {
			return new WP_Error( 'sitemend_missing', "there is no post $id", array( 'status' => 404 ) );
		}
		return $row;
	}

		/** Why this post may not be written, if anything. */
	private static function obstacle( stdClass $row ): ?string {
		if ( $row->post_status !== 'publish' ) {
			return "the post is not published (its status is $row->post_status)";
		}
		foreach ( self::BUILDERS as $key => $builder ) {
			$value = get_post_meta( (int) $row->ID, $key, true );
			if ( $value && ! in_array( $value, array( 'off', 'false', '[]' ), true ) ) {
				return "the post is made with $builder, which keeps its own copy of the text\nRepair it there.";
			}
		}
		return self::damage( $row->post_content );
	}

		/** A user may store here only what a save in the editor would let them store. */
	private static function damage( string $content ): ?string {
		if (
			current_user_can( 'unfiltered_html' )
			|| wp_unslash( apply_filters( 'content_save_pre', wp_slash( $content ) ) ) === $content
		) {
			return null;
		}
		return "a save by this user would strip or alter some of the post's HTML\n"
			. 'Give sitemend a user who has the unfiltered_html capability, such as an editor.';
	}

		/** Unlike wp_check_post_lock, this counts a lock that the same user holds. */
	private static function isOpenInEditor( int $id ): bool {
		$lockedAt = (int) get_post_meta( $id, '_edit_lock', true );
		return $lockedAt > time() - (int) apply_filters( 'wp_check_post_lock_window', 150 );
	}

}

add_action( 'rest_api_init', array( 'Sitemend_Documents', 'add_routes' ) );
