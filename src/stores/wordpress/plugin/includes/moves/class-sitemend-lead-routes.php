<?php
/**
 * Tells sitemend what WordPress knows of dead addresses.
 *
 * @package sitemend
 */

/**
 * The `/leads` route. It names only public pages, and files that the user may read.
 */
final class Sitemend_Lead_Routes {
	const MAX_LINKS = 25;
	const MAX_IDS   = 5;

	/**
	 * Registers the route.
	 */
	public static function add_routes(): void {
		register_rest_route(
			Sitemend_Rest::ROUTES,
			'/leads',
			array(
				'callback'            => array( self::class, 'leads' ),
				'permission_callback' => array( 'Sitemend_Rest', 'may_repair' ),
				'args'                => array(
					'links' => array(
						'description' => 'Each is a path with its query, and then the ids of its links, such as "/old/ page:12".',
						'type'        => 'array',
						'required'    => true,
						'maxItems'    => self::MAX_LINKS,
						'items'       => array( 'type' => 'string' ),
					),
				),
			)
		);
	}

	/**
	 * Gives a list of leads for each link.
	 *
	 * @param WP_REST_Request $request The request.
	 * @return array|WP_Error
	 */
	public static function leads( WP_REST_Request $request ) {
		$slugs     = new Sitemend_Slugs();
		$links     = array_map( static fn( string $link ): array => explode( ' ', $link ), $request['links'] );
		$addresses = array_map( static fn( array $link ) => new Sitemend_Address( $link[0] ), $links );
		// An address that a draft, a scheduled or a trashed post has is that post's, and has not moved.
		$addresses = array_filter( $addresses, static fn( Sitemend_Address $one ): bool => $one->is_ours() && ! $one->holder( $slugs ) );
		$files     = array_filter( $addresses, static fn( Sitemend_Address $one ): bool => $one->names_a_file() );
		$media     = new Sitemend_Media_Leads( $files, $slugs );
		$pages     = new Sitemend_Page_Leads( array_diff_key( $addresses, $files ), $slugs );

		$answers = array_fill( 0, count( $links ), array() );
		foreach ( $addresses as $index => $dead ) {
			$named = array_filter( array_map( array( self::class, 'named_by' ), array_unique( array_slice( $links[ $index ], 1, self::MAX_IDS ) ) ) );
			$leads = ( isset( $files[ $index ] ) ? $media : $pages )->leads( $dead, $named );
			foreach ( $leads as $lead ) {
				$lead->url = $dead->carry_query_to( $lead->url );
			}
			if ( $slugs->has_more_drafts ) {
				Sitemend_Lead::doubt( $leads, 'the site has too many drafts to rule out that one is to have the old address' );
			}
			if ( Sitemend_Move_Records::from( $dead ) ) {
				Sitemend_Lead::doubt( $leads, 'the address last belonged to a page that is not public now' );
			}
			$recorded          = self::by_records( $dead );
			$answers[ $index ] = $recorded ? $recorded : array_merge( self::by_rules( $dead ), $leads );
			Sitemend_Lead::doubt( array_filter( $answers[ $index ], static fn( $lead ): bool => Sitemend_Redirects::is_below_trash( $lead->url ) ), 'its parent is in the trash' );
		}
		return $slugs->has_failed ? Sitemend_Rest::database_error() : $answers;
	}

	/**
	 * Finds what a link's id names, if it is of the type that the link says.
	 *
	 * @param string $id Such as `page:12`, `category:3` or `attachment:7`.
	 */
	private static function named_by( string $id ): ?Sitemend_Content {
		list( $type, $number ) = explode( ':', $id, 2 ) + array( '', '' );

		$type    = 'tag' === $type ? 'post_tag' : $type;
		$content = Sitemend_Content::find( ( post_type_exists( $type ) ? 'post' : 'term' ) . ":$number" );
		return $content && $content->type() === $type ? $content : null;
	}

	/**
	 * Returns the move that the plugin has a record of. It overrules all other evidence.
	 *
	 * @param Sitemend_Address $dead The address.
	 * @return Sitemend_Lead[]
	 */
	private static function by_records( Sitemend_Address $dead ): array {
		foreach ( Sitemend_Redirects::moves_from( $dead ) as list( $move, $url ) ) {
			if ( null !== $url ) {
				$evidence = Sitemend_Move_Records::RENAMED === $move['kind'] ? 'the plugin recorded the old address when it changed' : 'the plugin has a record of the move';
				$leads    = array( new Sitemend_Lead( $url, Sitemend_Lead::PROOF, $evidence ) );
				return Sitemend_Redirection::is_overruled( $move ) ? Sitemend_Lead::doubt( $leads, 'its rule was deleted, edited or switched off in Redirection' ) : $leads;
			}
		}
		return array();
	}

	/**
	 * Returns where the site's rules in Redirection lead. They count even if that plugin is no longer active.
	 *
	 * @param Sitemend_Address $dead The address.
	 * @return Sitemend_Lead[]
	 */
	private static function by_rules( Sitemend_Address $dead ): array {
		$found = Sitemend_Redirect_Routes::may_redirect() ? Sitemend_Redirection::follow_rules( $dead ) : null;
		if ( ! $found ) {
			return array();
		}
		$end = new Sitemend_Address( $found['url'] );
		// People send the visitors of a deleted page to the front page, or to a folder above it.
		if ( '' === $end->query && 0 === strpos( $dead->path_key(), $end->path_key() . '/' ) ) {
			return array();
		}
		$leads = array( new Sitemend_Lead( $found['url'], Sitemend_Lead::PROOF, 'a rule in Redirection leads there' ) );
		if ( ! $found['is_firm'] ) {
			return Sitemend_Lead::doubt( $leads, 'it is temporary or switched off' );
		}
		return Sitemend_Address::is_on_host( $found['url'] ) ? $leads : Sitemend_Lead::doubt( $leads, 'that is another host' );
	}
}
