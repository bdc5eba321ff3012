<?php
/**
 * Tells the daemon of each published post that is saved.
 *
 * @package sitemend
 */

/**
 * Collects the posts that a request saves, and asks for one check of them all.
 */
final class Sitemend_Page_Checks {
	/** As many as the daemon takes in one request. */
	private const MAX_PAGES = 1000;

	/**
	 * The posts that this request has saved.
	 *
	 * @var array<int, true>
	 */
	private static array $saved = array();

	/**
	 * Notes a post that readers can see.
	 *
	 * @param int     $id   The post's number.
	 * @param WP_Post $post The post.
	 */
	public static function note_saved( int $id, WP_Post $post ): void {
		if ( 'publish' === $post->post_status && is_post_type_viewable( $post->post_type ) && '' !== Sitemend_Daemon::address() ) {
			self::$saved[ $id ] = true;
		}
	}

	/**
	 * Runs last of all, when the posts are stored whole and caches have been purged.
	 */
	public static function ask_for_check(): void {
		$pages = array_filter( array_map( 'get_permalink', array_slice( array_keys( self::$saved ), 0, self::MAX_PAGES ) ) );
		if ( ! $pages ) {
			return;
		}
		// The daemon answers before it checks, and one that is down must not keep an author waiting.
		$answer = Sitemend_Daemon::request( '/check', array( 'pages' => array_values( $pages ) ), 2 );
		if ( is_wp_error( $answer ) || 202 !== $answer['status'] ) {
			$why = is_wp_error( $answer ) ? $answer->get_error_message() : "it answered {$answer['status']}";
			error_log( "sitemend: the daemon took no check: $why" );
		}
	}
}
