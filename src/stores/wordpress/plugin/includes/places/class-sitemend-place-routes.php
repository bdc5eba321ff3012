<?php
/**
 * The routes by which sitemend finds, reads and writes places.
 *
 * @package sitemend
 */

/**
 * `documents` is a post's own content, and `places` is everything else.
 */
final class Sitemend_Place_Routes {
	/**
	 * Registers the routes.
	 */
	public static function add_routes(): void {
		$text     = array(
			'type'     => 'string',
			'required' => true,
		);
		$change   = array(
			'version' => $text,
			'content' => $text,
		);
		$place    = array(
			'id'    => $text,
			'proof' => array(
				'type'    => 'string',
				'default' => '',
			),
		);
		$search   = array(
			'words'      => array(
				'type'     => 'array',
				'required' => true,
				'minItems' => 1,
				'maxItems' => 8,
				'items'    => array(
					'type'      => 'string',
					'minLength' => 1,
					'maxLength' => 200,
				),
			),
			'is_address' => array(
				'type'    => 'boolean',
				'default' => false,
			),
			'post'       => array(
				'type'    => 'integer',
				'default' => 0,
			),
			'after'      => array(
				'type'     => 'array',
				'default'  => array( 0, 0 ),
				'minItems' => 2,
				'maxItems' => 2,
				'items'    => array(
					'type'    => 'integer',
					'minimum' => 0,
				),
			),
		);
		$document = '/documents/(?P<id>\d+)';
		self::add( 'GET', $document, 'read_document', array() );
		self::add( 'POST', $document, 'write_document', $change );
		self::add( 'GET', '/places', 'read_place', $place );
		self::add( 'POST', '/places', 'write_place', $place + $change );
		self::add( 'POST', '/places/search', 'search', $search );
	}

	/**
	 * Registers a route for those who write posts. Each place then asks for its own capability.
	 *
	 * @param string $method   The HTTP method.
	 * @param string $route    The route.
	 * @param string $function The function of this class that answers.
	 * @param array  $args     The parameters.
	 */
	private static function add( string $method, string $route, string $function, array $args ): void {
		$answer = static function ( WP_REST_Request $request ) use ( $function ) {
			// A builder's page takes about as much memory here as in wp-admin.
			wp_raise_memory_limit( 'admin' );
			try {
				return self::$function( $request );
			} catch ( RuntimeException $error ) {
				return Sitemend_Rest::database_error();
			}
		};
		$allows = static fn( WP_REST_Request $request ): bool => is_numeric( $request['id'] ) && get_post( (int) $request['id'] )
			? current_user_can( 'edit_post', (int) $request['id'] )
			: Sitemend_Rest::is_writer();
		register_rest_route(
			Sitemend_Rest::ROUTES,
			$route,
			array(
				'methods'             => $method,
				'callback'            => $answer,
				'permission_callback' => $allows,
				'args'                => $args,
			)
		);
	}

	/**
	 * Gives a post's content.
	 *
	 * @param WP_REST_Request $request The request.
	 * @return array|WP_Error
	 */
	private static function read_document( WP_REST_Request $request ) {
		$id    = (int) $request['id'];
		$place = Sitemend_Post_Places::body( $id );
		if ( ! $place || ! $place->may_edit ) {
			return Sitemend_Rest::error( 'missing', "there is no post $id" );
		}
		return $place->untouchable + $place->describe( '/' ) + array(
			'type'    => $place->cell->row->post_type,
			'link'    => (string) get_permalink( $id ),
			'is_copy' => Sitemend_Builders::is_elementor( $id ),
		);
	}

	/**
	 * Replaces a post's content.
	 *
	 * @param WP_REST_Request $request The request.
	 * @return array|WP_Error
	 */
	private static function write_document( WP_REST_Request $request ) {
		$id    = (int) $request['id'];
		$place = Sitemend_Post_Places::body( $id );
		return $place ? self::write( $request, $place, 0, '/' ) : Sitemend_Rest::error( 'missing', "there is no post $id" );
	}

	/**
	 * Gives one string of a place.
	 *
	 * @param WP_REST_Request $request The request.
	 * @return array|WP_Error
	 */
	private static function read_place( WP_REST_Request $request ) {
		$opened = self::open( $request );
		return is_wp_error( $opened ) ? $opened : $opened[0]->describe( $opened[2] );
	}

	/**
	 * Replaces one string of a place.
	 *
	 * @param WP_REST_Request $request The request.
	 * @return array|WP_Error
	 */
	private static function write_place( WP_REST_Request $request ) {
		$opened = self::open( $request );
		return is_wp_error( $opened ) ? $opened : self::write( $request, ...$opened );
	}

	/**
	 * Searches the shared places, or with `post` that post's. `fields` is then where its page proves its custom fields.
	 *
	 * @param WP_REST_Request $request The request.
	 */
	private static function search( WP_REST_Request $request ): array {
		$query = new Sitemend_Query( $request['words'], $request['is_address'] );
		$after = array_map( 'intval', array_values( $request['after'] ) );
		$post  = (int) $request['post'];
		if ( ! $post ) {
			return Sitemend_Place_Search::shared( $query, $after );
		}
		if ( 'publish' !== get_post_status( $post ) || ! current_user_can( 'edit_post', $post ) ) {
			return array( 'places' => array() );
		}
		return Sitemend_Place_Search::of_post( $post, $query, $after ) + array( 'fields' => Sitemend_Shown_Fields::address( $post, $query ) );
	}

	/**
	 * Opens the place that a request names, and returns it with the string's style and path.
	 *
	 * @param WP_REST_Request $request The request.
	 * @return array|WP_Error
	 */
	private static function open( WP_REST_Request $request ) {
		$id      = $request['id'];
		$missing = Sitemend_Rest::error( 'missing', 'it has been deleted or is no longer public, or this user may not edit it' );
		if ( 0 === strpos( $id, 'field:' ) ) {
			$field = Sitemend_Post_Places::field( (int) substr( $id, strlen( 'field:' ) ) );
			if ( ! $field || ! current_user_can( 'edit_post', $field->post ) ) {
				return $missing;
			}
			if ( ! Sitemend_Shown_Fields::is_proven( $id, $request['proof'] ) ) {
				$data = array(
					'status' => 428,
					'fields' => Sitemend_Shown_Fields::address( $field->post, null ),
				);
				return new WP_Error( 'sitemend_unproven', 'its page has not been seen to show that custom field', $data );
			}
			return Sitemend_Place_Search::open( $id ) ?? $missing;
		}
		$opened = Sitemend_Place_Search::open( $id );
		return $opened && $opened[0]->may_edit ? $opened : $missing;
	}

	/**
	 * Writes a request's content to one string of a place.
	 *
	 * @param WP_REST_Request $request The request.
	 * @param Sitemend_Place  $place   The place.
	 * @param int             $style   The string's style.
	 * @param string          $path    The string's path.
	 * @return array|WP_Error
	 */
	private static function write( WP_REST_Request $request, Sitemend_Place $place, int $style, string $path ) {
		$text = base64_decode( $request['content'], true );
		if ( false === $text ) {
			return Sitemend_Rest::error( 'refused', 'the content is not base64' );
		}
		return $place->write( $path, $style, $request['version'], $text );
	}
}
