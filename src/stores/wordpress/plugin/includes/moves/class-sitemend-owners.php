<?php
/**
 * Lists what has or had a slug.
 *
 * @package sitemend
 */

/**
 * The `/owners` route. A link is kept while anything may yet answer at its address.
 */
final class Sitemend_Owners {
	const MAX_OWNERS = 50;

	/**
	 * Registers the route.
	 */
	public static function add_routes(): void {
		register_rest_route(
			Sitemend_Rest::ROUTES,
			'/owners',
			array(
				'callback'            => array( self::class, 'owners' ),
				'permission_callback' => array( 'Sitemend_Rest', 'may_repair' ),
				'args'                => array(
					'slug' => array(
						'type'     => 'string',
						'required' => true,
					),
					'post' => array(
						'type'    => 'integer',
						'default' => 0,
					),
				),
			)
		);
	}

	/**
	 * Lists the posts of any status and the terms that have or had the slug, and the post with the number.
	 *
	 * @param WP_REST_Request $request The request.
	 * @return array[]|WP_Error
	 */
	public static function owners( WP_REST_Request $request ) {
		$slugs   = new Sitemend_Slugs();
		$slug    = sanitize_title_for_query( $request['slug'] );
		$trashed = $slugs->posts_by_meta( '_wp_desired_post_slug', array( $slug ) )[ $slug ] ?? array();
		$former  = $slugs->posts_by_meta( '_wp_old_slug', array( $slug ) )[ $slug ] ?? array();
		$owners  = array();
		foreach ( array_merge( Sitemend_Slugs::load( array( $request['post'] ) ), $slugs->posts( $slug ), $trashed ) as $post ) {
			$owners[ $post->reference() ] ??= self::describe( $post->item, false );
		}
		foreach ( $former as $post ) {
			$owners[ $post->reference() ] ??= self::describe( $post->item, true );
		}
		foreach ( $slugs->terms( $slug ) as $term ) {
			$owners[] = array( 'type' => $term->type() ) + ( $term->is_public() ? array( 'title' => $term->title() ) : array() );
		}
		$owners = array_filter( $owners, static fn( array $owner ): bool => ! in_array( $owner['type'], array( 'revision', 'nav_menu_item' ), true ) );
		if ( $slugs->has_failed ) {
			return Sitemend_Rest::database_error();
		}
		if ( ! $owners && $slugs->has_more_drafts ) {
			return Sitemend_Rest::error( 'refused', "the site has more than 10,000 drafts without a slug, which is too many to search\nDelete those that are not needed." );
		}
		return array_slice( array_values( $owners ), 0, self::MAX_OWNERS );
	}

	/**
	 * Describes a post, with its title only if the user may read it.
	 *
	 * @param WP_Post $post   The post.
	 * @param bool    $former Whether it has another slug now.
	 */
	private static function describe( WP_Post $post, bool $former ): array {
		$owner = array(
			'type'   => $post->post_type,
			'status' => $post->post_status,
			'former' => $former,
		);
		if ( is_post_type_viewable( $post->post_type ) && current_user_can( 'read_post', $post->ID ) ) {
			$owner['title'] = $post->post_title;
			$owner['link']  = (string) get_permalink( $post );
		}
		return $owner;
	}
}
