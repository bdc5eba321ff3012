<?php
/**
 * Lists what has or had a slug.
 *
 * @package sitemend
 */

final class Sitemend_Owners {
	public static function add_routes(): void {
		register_rest_route(
			Sitemend_Rest::ROUTES,
			'/owners',
			array(
				'callback' => array( self::class, 'owners' ),
				'permission_callback' => array( 'Sitemend_Rest', 'is_writer' ),
				'args' => array(
					'slug' => array(
						'type' => 'string',
						'required' => true,
					),
					'post' => array(
						'type' => 'integer',
						'default' => 0,
					),
				),
			)
		);
	}

		/**
		 * Every post, of any status, and every term that has this slug or had it, and the post with this number.
		 *
		 * @return array<int, array<string, string|bool>>|WP_Error
		 */
	public static function owners( WP_REST_Request $request ) {
		global $wpdb;

		$slug = sanitize_title_for_query( $request['slug'] );
		$found = $wpdb->get_results(
			$wpdb->prepare(
				"SELECT ID, 0 AS former FROM $wpdb->posts
                 WHERE ID = %d OR (post_name <> '' AND post_name IN (%s, %s))
                 UNION SELECT post_id, meta_key = '_wp_old_slug' FROM $wpdb->postmeta
                 WHERE meta_key IN ('_wp_old_slug', '_wp_desired_post_slug') AND meta_value <> '' AND meta_value = %s",
				$request['post'],
				$slug,
				$slug . '__trashed',
				$slug
			)
		);
		if ( $wpdb->last_error ) {
			return Sitemend_Rest::database_error();
		}
		// A draft has no slug yet. It will get one from its title.
		$unnamed = $wpdb->get_results(
			"SELECT ID, post_title, 0 AS former FROM $wpdb->posts
                 WHERE (post_name = '' OR LEFT(post_name, 9) = '__trashed') AND post_title <> ''
                 AND post_status <> 'auto-draft'"
		);
		if ( $wpdb->last_error ) {
			return Sitemend_Rest::database_error();
		}
		$will_have_it = static fn ( stdClass $row): bool => $slug !== '' && sanitize_title( $row->post_title ) === $slug;

		$owners = array();
		foreach ( array_merge( $found, array_filter( $unnamed, $will_have_it ) ) as $row ) {
			$post = get_post( (int) $row->ID );
			if ( $post && ! in_array( $post->post_type, array( 'revision', 'nav_menu_item' ), true ) ) {
				$owners[] = self::owner( $post, (bool) $row->former );
			}
		}
		$terms = $slug === '' ? array() : get_terms(
			array(
				'slug' => $slug,
				'hide_empty' => false,
				'lang' => '',
			)
		);
		foreach ( is_array( $terms ) ? $terms : array() as $term ) {
			$owners[] = array(
				'type' => $term->taxonomy,
				'title' => $term->name,
			);
		}
		return array_slice( $owners, 0, 50 );
	}

		/** @return array<string, string|bool> */
	private static function owner( WP_Post $post, bool $former ): array {
		$owner = array(
			'type' => $post->post_type,
			'status' => $post->post_status,
			'former' => $former,
		);
		if ( is_post_type_viewable( $post->post_type ) && current_user_can( 'read_post', $post->ID ) ) {
			$owner += array(
				'title' => $post->post_title,
				'link' => (string) get_permalink( $post ),
			);
		}
		return $owner;
	}

}
