<?php
/**
 * Answers a request for an address that has moved.
 *
 * @package sitemend
 */

/**
 * Redirects only in place of a 404, only to this site's host, and never to what is not public.
 */
final class Sitemend_Redirects {
	/** What WordPress adds to a page's address for another part or view of it. */
	const VIEW = '~^(.+?)/((?:page/\d+|comment-page-\d+|feed(?:/\w+)?|embed|(\d+))/?)$~';

	const MAX_STEPS = 10;

	/**
	 * Redirects the request, if it would be a 404 and its address has moved.
	 */
	public static function serve(): void {
		if ( ! is_404() || ! in_array( $_SERVER['REQUEST_METHOD'] ?? '', array( 'GET', 'HEAD' ), true ) ) {
			return;
		}
		// One of the site's own rules has dealt with the request, such as with a 410.
		if ( did_action( 'redirection_matched' ) ) {
			return;
		}
		// Sanitizing would take the escapes out. The text is only hashed, and its query is escaped below.
		$request = (string) wp_unslash( $_SERVER['REQUEST_URI'] ?? '' ); // phpcs:ignore WordPress.Security.ValidatedSanitizedInput
		$asked   = new Sitemend_Address( $request );
		foreach ( self::moves_from( $asked ) as list( $move, $url ) ) {
			if ( Sitemend_Redirection::is_switched_off( $move ) ) {
				return;
			}
			$rule = Sitemend_Redirection::rule_of( $move );
			if ( $rule && Sitemend_Redirection::is_edited( $move ) ) {
				$action = $rule->get_match( rawurldecode( $request ), $request );
				if ( $action ) {
					$action->run();
				}
				return;
			}
			$status = null === $url ? null : self::status_for( $asked );
			// A view is as temporary as its page.
			$page = new Sitemend_Address( $move['from'] );
			if ( $status && ( self::is_below_trash( $url ) || ( ! $asked->has_path_of( $page->path ) && 302 === self::status_for( $page ) ) ) ) {
				$status = 302;
			}
			/**
			 * Filters the address that a visitor is sent to. False leaves the 404.
			 *
			 * @param string $url     The new address.
			 * @param string $request The path and query that were asked for.
			 */
			$url = $status ? apply_filters( 'sitemend_redirect', $url, $request ) : false;
			if ( $url ) {
				// wp_redirect would drop these characters.
				$url = preg_replace_callback( '~[^\w\-\~+.?#=&;,/:%!*\[\]()@]~', static fn( array $found ): string => rawurlencode( $found[0] ), $url );
				if ( $rule ) {
					$rule->visit( $request, $url );
				}
				// Its sender tells sitemend that this is a record, and not WordPress's guess.
				if ( wp_safe_redirect( $url, $status, $rule ? 'redirection' : 'sitemend' ) ) {
					exit;
				}
			}
			if ( $rule ) {
				// Redirection would follow the rule next, without any of these checks.
				add_filter( 'redirection_url_target', '__return_false', PHP_INT_MAX );
			}
		}
	}

	/**
	 * Lists the moves from an address, newest first. Each comes with where it leads now, or null if it may not be followed.
	 *
	 * @param Sitemend_Address $asked The address.
	 * @return array<array{0: array, 1: string|null}>
	 */
	public static function moves_from( Sitemend_Address $asked ): array {
		$moves = Sitemend_Move_Records::from( $asked );
		$view  = '';
		if ( ! $moves && preg_match( self::VIEW, $asked->path, $parts ) ) {
			$page = new Sitemend_Address( $parts[1] );
			// If the page lives, it is only this part of it that is missing.
			$moves = array_filter( Sitemend_Move_Records::from( $page ), static fn( array $move ): bool => self::has_view( $move, $parts[3] ?? null ) && self::status_for( $page ) );
			$view  = $parts[2];
		}
		$found = array();
		foreach ( $moves as $move ) {
			$url = self::destination( $move );
			if ( null !== $url && '' !== $view ) {
				$url = preg_replace( '~/?(?=[?#]|$)~', "/$view", $url, 1 );
			}
			// A query that is part of the old address has no meaning at the new one.
			$is_by_query = '' !== ( new Sitemend_Address( $move['from'] ) )->query;
			$is_good     = null !== $url && ! self::leads_back( $asked, $move, $url );
			$found[]     = array( $move, $is_good ? ( $is_by_query ? $url : $asked->carry_query_to( $url ) ) : null );
		}
		return $found;
	}

	/**
	 * Whether an address is that of a page whose parent is in the trash. It changes again when the parent leaves.
	 *
	 * @param string $url The address.
	 */
	public static function is_below_trash( string $url ): bool {
		return false !== strpos( ( new Sitemend_Address( $url ) )->path, '__trashed' );
	}

	/**
	 * Whether what has moved has a view. A bare number must be one of a post's parts, or it named a child such as `/news/2019/`.
	 *
	 * @param array       $move   The move.
	 * @param string|null $number The view's ending, if that is a bare number.
	 */
	private static function has_view( array $move, ?string $number ): bool {
		if ( null === $number ) {
			return '' !== $move['content'];
		}
		$post = Sitemend_Content::find( $move['content'] )->item ?? null;
		return $post instanceof WP_Post && (int) $number <= 1 + substr_count( $post->post_content, '<!--nextpage-->' );
	}

	/**
	 * Returns where a move leads now. It follows its post or term through later renames.
	 *
	 * @param array $move The move.
	 */
	private static function destination( array $move ): ?string {
		$to = new Sitemend_Address( $move['to'] );
		if ( '' === $move['content'] ) {
			return $to->url();
		}
		$content = Sitemend_Content::find( $move['content'] );
		if ( ! $content || ! $content->is_public() || ! Sitemend_Address::is_on_host( $content->link() ) ) {
			return null;
		}
		return $to->carry_query_to( $content->link() ) . ( '' === $to->fragment ? '' : "#$to->fragment" );
	}

	/**
	 * Whether a visitor who follows a move could be sent round in a circle.
	 *
	 * @param Sitemend_Address $asked The address that was asked for.
	 * @param array            $move  Its move.
	 * @param string           $url   Where that leads.
	 */
	private static function leads_back( Sitemend_Address $asked, array $move, string $url ): bool {
		$starts    = array( $asked->key(), ( new Sitemend_Address( $move['from'] ) )->key() );
		$is_living = '' !== $move['content'];
		for ( $step = 0; $step < self::MAX_STEPS; $step++ ) {
			$next = new Sitemend_Address( $url );
			if ( array_intersect( array( $next->key(), $next->path_key() ), $starts ) ) {
				return true;
			}
			$url = Sitemend_Redirection::next_stop( $next );
			if ( null !== $url && ! $next->has_path_of( $url ) ) {
				$is_living = false;
				continue;
			}
			// A public post or term is never redirected, so the way ends there.
			$move = $is_living ? false : current( array_filter( Sitemend_Move_Records::from( $next ), array( self::class, 'destination' ) ) );
			if ( ! $move ) {
				return false;
			}
			$url       = self::destination( $move );
			$is_living = '' !== $move['content'];
		}
		return true;
	}

	/**
	 * Returns the status to redirect an address with, or null if a public page has it. Where an unpublished post is to
	 * have it, the redirect is temporary: browsers keep a 301, and sitemend would repoint the links that await the post.
	 *
	 * @param Sitemend_Address $asked The address.
	 */
	private static function status_for( Sitemend_Address $asked ): ?int {
		$holder = $asked->holder( new Sitemend_Slugs() );
		if ( $holder && $holder->is_public() ) {
			return null;
		}
		return $holder && 'trash' !== $holder->item->post_status ? 302 : 301;
	}
}
