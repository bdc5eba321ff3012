<?php
/**
 * Refuses a publication through the REST API, which the block editor uses too.
 *
 * @package sitemend
 */

/**
 * A refused request stores nothing. Its sender still has the text, and a second try makes no twin.
 */
final class Sitemend_Rest_Gate {
	/**
	 * Guards each type of post, after any other plugin has made its changes.
	 */
	public static function add_filters(): void {
		foreach ( array_filter( get_post_types(), array( 'Sitemend_Draft', 'is_checked_type' ) ) as $type ) {
			add_filter( "rest_pre_insert_$type", array( self::class, 'guard' ), PHP_INT_MAX, 2 );
		}
	}

	/**
	 * Returns the post that may be saved, or the refusal.
	 *
	 * @param stdClass|WP_Error $prepared The columns that the request changes.
	 * @param WP_REST_Request   $request  The request.
	 * @return stdClass|WP_Error
	 */
	public static function guard( $prepared, $request = null ) {
		if ( ! $request instanceof WP_REST_Request || ! is_object( $prepared ) || is_wp_error( $prepared ) || ! Sitemend_Post_Lint::refuses_errors() ) {
			return $prepared;
		}
		$stored      = empty( $prepared->ID ) ? null : get_post( $prepared->ID );
		$is_autosave = (bool) preg_match( '~/autosaves/?$~i', $request->get_route() );
		// An autosave makes a revision, but overwrites a draft, status and all.
		if ( $is_autosave && ! ( $stored && in_array( $stored->post_status, array( 'draft', 'auto-draft' ), true ) ) ) {
			return $prepared;
		}
		$footnotes = is_array( $request['meta'] ) ? $request['meta']['footnotes'] ?? null : null;
		$errors    = Sitemend_Post_Lint::refusing_errors( new Sitemend_Draft( $stored, get_object_vars( $prepared ), $footnotes ) );
		if ( ! $errors ) {
			return $prepared;
		}
		if ( $is_autosave ) {
			$prepared->post_status = 'draft';
			return $prepared;
		}
		$details = array(
			'status'   => 422,
			'findings' => $errors,
		);
		return new WP_Error( 'sitemend_publication_refused', Sitemend_Finding_Text::refusal( $errors ), $details );
	}
}
