<?php
/**
 * Lets sitemend send moves, and take them back.
 *
 * @package sitemend
 */

/**
 * The `/redirects` route. Sending a request again changes nothing, and the plugin's own records are out of its reach.
 */
final class Sitemend_Redirect_Routes {
	const MAX_CHANGES = 100;
	const MAX_BYTES   = 2000;

	/**
	 * Registers the route.
	 */
	public static function add_routes(): void {
		$list = array(
			'type'     => 'array',
			'default'  => array(),
			'maxItems' => self::MAX_CHANGES,
		);
		$text = array(
			'type'     => 'string',
			'required' => true,
		);
		$move = array(
			'type'       => 'object',
			'properties' => array(
				'from' => $text,
				'to'   => $text,
			),
		);
		register_rest_route(
			Sitemend_Rest::ROUTES,
			'/redirects',
			array(
				array(
					'methods'             => 'GET',
					'callback'            => array( self::class, 'read' ),
					'permission_callback' => array( self::class, 'may_redirect' ),
					'args'                => array(
						'after' => array(
							'type'    => 'string',
							'default' => '',
						),
					),
				),
				array(
					'methods'             => 'POST',
					'callback'            => array( self::class, 'change' ),
					'permission_callback' => array( self::class, 'may_redirect' ),
					'args'                => array(
						'add'    => $list + array( 'items' => $move ),
						'remove' => $list + array( 'items' => array( 'type' => 'string' ) ),
					),
				),
			)
		);
	}

	/**
	 * Whether the user may say where a dead address leads. Who may publish and edit everyone's pages and posts can already
	 * put anything at any address.
	 */
	public static function may_redirect(): bool {
		return current_user_can( 'publish_pages' ) && current_user_can( 'edit_others_pages' ) && current_user_can( 'edit_others_posts' );
	}

	/**
	 * Lists one page of the moves that sitemend has sent. `next` is the `after` of the next page.
	 *
	 * @param WP_REST_Request $request The request.
	 * @return array|WP_Error
	 */
	public static function read( WP_REST_Request $request ) {
		global $wpdb;

		$moves = Sitemend_Move_Records::sent( $request['after'] );
		if ( $wpdb->last_error ) {
			return Sitemend_Rest::database_error();
		}
		return array(
			'redirects' => array_map( static fn( array $move ): array => wp_array_slice_assoc( $move, array( 'from', 'to' ) ), array_values( $moves ) ),
			'next'      => count( $moves ) < Sitemend_Move_Records::PAGE_SIZE ? null : array_key_last( $moves ),
		);
	}

	/**
	 * Removes moves and then adds others. Lists those that it does not add, each with the reason.
	 *
	 * @param WP_REST_Request $request The request.
	 * @return array|WP_Error
	 */
	public static function change( WP_REST_Request $request ) {
		foreach ( $request['remove'] as $from ) {
			if ( ! Sitemend_Move_Records::remove( new Sitemend_Address( $from ), Sitemend_Move_Records::SENT ) ) {
				return Sitemend_Rest::database_error();
			}
			self::announce( $from );
		}
		$slugs   = new Sitemend_Slugs();
		$refused = array();
		foreach ( $request['add'] as list( 'from' => $from, 'to' => $to ) ) {
			$content = ( new Sitemend_Address( $to ) )->holder( $slugs );
			$reason  = self::refusal( $from, $to, $content, $slugs );
			if ( $slugs->has_failed ) {
				return Sitemend_Rest::database_error();
			}
			if ( null !== $reason ) {
				$refused[] = compact( 'from', 'reason' );
				continue;
			}
			$move = array(
				'kind'    => Sitemend_Move_Records::SENT,
				'from'    => $from,
				'to'      => $to,
				'content' => $content ? $content->reference() : '',
			);
			if ( ! Sitemend_Move_Records::save( $move, true ) ) {
				return Sitemend_Rest::database_error();
			}
			self::announce( $from );
		}
		return compact( 'refused' );
	}

	/**
	 * Says why a move may not be added, if anything does.
	 *
	 * @param string                $from    Its old address.
	 * @param string                $to      Its new address.
	 * @param Sitemend_Content|null $content What has the new address.
	 * @param Sitemend_Slugs        $slugs   The lookups.
	 */
	private static function refusal( string $from, string $to, ?Sitemend_Content $content, Sitemend_Slugs $slugs ): ?string {
		foreach ( array( $from, $to ) as $address ) {
			// A browser reads `//host` and `/\host` as another host.
			if ( strlen( $address ) > self::MAX_BYTES || ! preg_match( '~^/(?![/\\\\])[!-\~]*$~D', $address ) ) {
				return 'both addresses must be escaped paths on this host, of at most 2,000 bytes';
			}
		}
		$old    = new Sitemend_Address( $from );
		$holder = $old->holder( $slugs );
		if ( ! $old->is_ours() ) {
			return 'the old address belongs to another site';
		}
		if ( ( $holder && $holder->is_public() ) || ( $old->is_front() && $old->key() === $old->path_key() ) ) {
			return 'a published page has the old address';
		}
		if ( ( new Sitemend_Address( $to ) )->key() === $old->key() ) {
			return 'it would redirect to itself';
		}
		if ( $content && ! $content->is_public() ) {
			return 'the post at the new address is not public';
		}
		if ( array_filter( Sitemend_Move_Records::from( $old ), array( 'Sitemend_Redirection', 'is_overruled' ) ) ) {
			return 'its rule was deleted, edited or switched off in Redirection';
		}
		return null;
	}

	/**
	 * Tells page caches that an address has another answer now.
	 *
	 * @param string $from The address.
	 */
	private static function announce( string $from ): void {
		$url = ( new Sitemend_Address( $from ) )->url();
		do_action( 'litespeed_purge_url', $url );
		do_action( 'sitemend_redirect_changed', $url );
	}
}
