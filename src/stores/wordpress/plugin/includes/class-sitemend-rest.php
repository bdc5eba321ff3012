<?php
/**
 * What the plugin's routes share, and the one that names its version.
 *
 * @package sitemend
 */

/**
 * The status route, and the errors that sitemend knows by their codes.
 */
final class Sitemend_Rest {
	const ROUTES = 'sitemend/v1';

	/** Changes when a route's meaning does. */
	const PROTOCOL = 2;

	/**
	 * Registers the status route.
	 */
	public static function add_routes(): void {
		register_rest_route(
			self::ROUTES,
			'/status',
			array(
				'callback'            => array( self::class, 'status' ),
				// WordPress notes why an application password failed, but often too late to say so itself.
				'permission_callback' => static fn() => is_user_logged_in()
					? self::is_writer()
					: ( rest_application_password_check_errors( null ) ?? false ),
				'args'                => array(
					'host' => array(
						'type'    => 'string',
						'default' => '',
					),
				),
			)
		);
	}

	/**
	 * Whether the user may edit any posts or pages.
	 */
	public static function is_writer(): bool {
		return current_user_can( 'edit_posts' ) || current_user_can( 'edit_pages' );
	}

	/**
	 * Whether the user may edit any that are published, as sitemend's user must. A contributor may not.
	 */
	public static function may_repair(): bool {
		return current_user_can( 'edit_published_posts' ) || current_user_can( 'edit_published_pages' );
	}

	/**
	 * Gives the protocol's number, what the user cannot edit, and whether a site of this network lives at `host`.
	 *
	 * @param WP_REST_Request $request The request.
	 */
	public static function status( WP_REST_Request $request ): array {
		$host  = preg_replace( '/^www\./', '', strtolower( $request['host'] ) );
		$query = array(
			'domain__in' => array( $host, "www.$host" ),
			'count'      => true,
		);
		return array(
			'protocol' => self::PROTOCOL,
			'out_of_reach' => Sitemend_Site_Places::out_of_reach(),
			'has_site' => '' !== $host && is_multisite() && get_sites( $query ) > 0,
		);
	}

	/**
	 * Makes an error that sitemend knows by its code.
	 *
	 * @param string $code    One of `missing`, `conflict`, `refused`, `locked` and `database`.
	 * @param string $message The cause, and on a second line the next step.
	 */
	public static function error( string $code, string $message ): WP_Error {
		$statuses = array(
			'missing'  => 404,
			'conflict' => 409,
			'refused'  => 422,
			'locked'   => 423,
			'database' => 500,
		);
		return new WP_Error( "sitemend_$code", $message, array( 'status' => $statuses[ $code ] ) );
	}

	/**
	 * Makes the error for a query that failed.
	 */
	public static function database_error(): WP_Error {
		return self::error( 'database', 'a database query failed; see the PHP log' );
	}
}
