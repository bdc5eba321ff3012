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
	/** The scheduled event that asks again. */
	const RETRY = 'sitemend_retry_check';

	/** The option that lists the posts which the daemon has not taken yet. */
	private const WAITING = 'sitemend_unchecked_posts';

	/** As many as the daemon takes in one request. */
	private const MAX_PAGES = 1000;

	/**
	 * The posts that this request has saved, by their site's number.
	 *
	 * @var array<int, array<int, true>>
	 */
	private static array $saved = array();

	/**
	 * Notes a post that readers can see. Other plugins fire this hook too, and not always with a post.
	 *
	 * @param mixed $id The post's number.
	 */
	public static function note_saved( $id ): void {
		$post = $id ? get_post( $id ) : null;
		if ( $post && 'publish' === $post->post_status && is_post_type_viewable( $post->post_type ) && '' !== Sitemend_Daemon::address() ) {
			self::$saved[ get_current_blog_id() ][ $post->ID ] = true;
		}
	}

	/**
	 * Runs last of all, when the posts are stored whole and caches have been purged.
	 */
	public static function ask_for_check(): void {
		foreach ( self::$saved as $site => $posts ) {
			if ( get_current_blog_id() === $site ) {
				self::send( array_keys( $posts ) );
				continue;
			}
			// Only a request to that site has its post types and permalinks, so its cron asks.
			switch_to_blog( $site );
			self::send( array_keys( $posts ), true );
			restore_current_blog();
		}
	}

	/**
	 * Asks again for the posts that are waiting.
	 */
	public static function retry(): void {
		self::send( array() );
	}

	/**
	 * Asks for a check of these posts and of those that are waiting. If the daemon cannot take it now, they all wait.
	 *
	 * @param int[] $saved     The posts that have just been saved.
	 * @param bool  $must_wait Whether they are to wait in any case.
	 */
	private static function send( array $saved, bool $must_wait = false ): void {
		$waiting = wp_parse_id_list( get_option( self::WAITING, array() ) );
		$ids     = array_slice( array_unique( array_merge( $saved, $waiting ) ), 0, self::MAX_PAGES );
		// An author who has waited for the daemon once does not wait again.
		if ( $must_wait || Sitemend_Post_Lint::is_daemon_silent() || ! self::is_settled( $ids ) ) {
			update_option( self::WAITING, $ids, false );
			if ( ! wp_next_scheduled( self::RETRY ) ) {
				wp_schedule_single_event( time() + ( $waiting ? 5 : 1 ) * MINUTE_IN_SECONDS, self::RETRY );
			}
		} elseif ( $waiting ) {
			delete_option( self::WAITING );
		}
	}

	/**
	 * Sends the request, and says whether there is no use in sending it again.
	 *
	 * @param int[] $ids The posts to check.
	 */
	private static function is_settled( array $ids ): bool {
		$published = array_filter( $ids, static fn( int $id ) => 'publish' === get_post_status( $id ) );
		$pages     = array_values( array_filter( array_map( 'get_permalink', $published ) ) );
		if ( ! $pages || '' === Sitemend_Daemon::address() ) {
			return true;
		}
		// The daemon answers before it checks, and one that is down must not keep an author waiting.
		$answer = Sitemend_Daemon::request( '/check', array( 'pages' => $pages ), Sitemend_Post_Lint::SECONDS );
		if ( ! is_wp_error( $answer ) && 202 === $answer['status'] ) {
			return true;
		}
		$why = is_wp_error( $answer ) ? $answer->get_error_message() : "it answered {$answer['status']}";
		error_log( "sitemend: the daemon took no check: $why" );
		return ! is_wp_error( $answer ) && in_array( $answer['status'], array( 400, 403 ), true );
	}
}
