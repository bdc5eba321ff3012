<?php
/**
 * The server's side of the block editor's panel.
 *
 * @package sitemend
 */

/**
 * Loads the panel, and answers its one request. That stores nothing: a fix is made in the editor.
 */
final class Sitemend_Editor_Panel {
	/** The panel holds nobody up, so it can wait for a slow site. */
	private const SECONDS = 8;

	/**
	 * Registers the panel's route.
	 */
	public static function add_routes(): void {
		$names = array_merge( array_keys( Sitemend_Draft::COLUMNS ), array( 'footnotes', 'slug', 'date' ) );
		register_rest_route(
			Sitemend_Rest::ROUTES,
			'/findings/(?P<id>\d+)',
			array(
				'methods'             => 'POST',
				'callback'            => array( self::class, 'findings' ),
				'permission_callback' => static fn( WP_REST_Request $request ) => null !== self::editable_post( $request ),
				'args'                => array_fill_keys( $names, array( 'type' => 'string' ) ),
			)
		);
	}

	/**
	 * Gives the findings on the post, with the request's texts in place of the stored ones.
	 *
	 * @param WP_REST_Request $request The request.
	 * @return array|WP_Error
	 */
	public static function findings( WP_REST_Request $request ) {
		$changes = array( 'post_name' => $request['slug'] );
		foreach ( Sitemend_Draft::COLUMNS as $field => $column ) {
			$changes[ $column ] = $request[ $field ];
		}
		$changes['post_date'] = rest_get_date_with_gmt( (string) $request['date'] )[0] ?? null;
		$draft                = new Sitemend_Draft( self::editable_post( $request ), $changes, $request['footnotes'] );
		// The cause may name the daemon's address, which is no business of an author's.
		return Sitemend_Post_Lint::run( $draft, self::SECONDS )
			?? new WP_Error( 'sitemend_no_verdict', __( 'The sitemend daemon gave no verdict. The PHP log says why.', 'sitemend' ), array( 'status' => 503 ) );
	}

	/**
	 * Adds the panel to the editor of a post.
	 */
	public static function enqueue(): void {
		$screen = function_exists( 'get_current_screen' ) ? get_current_screen() : null;
		if ( ! $screen || 'post' !== $screen->base || ! Sitemend_Draft::is_checked_type( $screen->post_type ) || '' === Sitemend_Daemon::address() ) {
			return;
		}
		$needs = array( 'wp-a11y', 'wp-api-fetch', 'wp-blocks', 'wp-components', 'wp-data', 'wp-edit-post', 'wp-element', 'wp-i18n', 'wp-plugins' );
		wp_register_script( 'sitemend-editor', false, $needs, SITEMEND_VERSION, true );
		wp_add_inline_script( 'sitemend-editor', file_get_contents( __DIR__ . '/../../assets/editor.js' ) );
		wp_enqueue_script( 'sitemend-editor' );
		wp_add_inline_style( 'wp-edit-post', file_get_contents( __DIR__ . '/../../assets/editor.css' ) );
	}

	/**
	 * Returns the post that the route names, if the user may edit it.
	 *
	 * @param WP_REST_Request $request The request.
	 */
	private static function editable_post( WP_REST_Request $request ): ?WP_Post {
		$id   = (int) $request->get_url_params()['id'];
		$post = $id ? get_post( $id ) : null;
		return $post && Sitemend_Draft::is_checked_type( $post->post_type ) && current_user_can( 'edit_post', $id ) ? $post : null;
	}
}
