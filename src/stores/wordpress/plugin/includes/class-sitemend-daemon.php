<?php
/**
 * Requests from this server to the sitemend daemon.
 *
 * @package sitemend
 */

/**
 * The daemon's API for this site. Its token never leaves the server.
 */
final class Sitemend_Daemon {
	/** Holds `address`, the site's root in the API, and `token`. */
	const OPTION = 'sitemend_daemon';

	/**
	 * Returns the site's root in the API, such as `http://127.0.0.1:7878/api/sites/blog`, or an empty string.
	 */
	public static function address(): string {
		$saved = (string) ( get_option( self::OPTION )['address'] ?? '' );
		if ( '' === $saved && defined( 'SITEMEND_CHECK_URL' ) ) {
			return preg_replace( '~/check/?$~', '', SITEMEND_CHECK_URL );
		}
		return untrailingslashit( $saved );
	}

	/**
	 * Sends a request, and returns the answer's status and its decoded JSON.
	 *
	 * @param string     $route   A route below the site's root, with its query, such as `/lint`.
	 * @param array|null $body    What to POST. Without it the request is a GET.
	 * @param float      $timeout Seconds to wait.
	 * @return array{status: int, json: mixed}|WP_Error
	 */
	public static function request( string $route, ?array $body, float $timeout ) {
		if ( '' === self::address() ) {
			return new WP_Error( 'sitemend_not_set_up', __( 'The address of the sitemend daemon is not set.', 'sitemend' ) );
		}
		return self::send( self::address() . $route, self::token(), $body, $timeout );
	}

	/**
	 * Sends a request to a whole address. It follows no redirect, which could take the token to another host.
	 *
	 * @param string     $url     The address.
	 * @param string     $token   The token that was given for that address, or an empty string.
	 * @param array|null $body    What to POST. Without it the request is a GET.
	 * @param float      $timeout Seconds to wait.
	 * @return array{status: int, json: mixed}|WP_Error
	 */
	public static function send( string $url, string $token, ?array $body, float $timeout ) {
		$login  = '' === $token ? array() : array( 'Authorization' => "Bearer $token" );
		$answer = wp_remote_request(
			$url,
			array(
				'method'      => null === $body ? 'GET' : 'POST',
				'headers'     => array( 'Content-Type' => 'application/json' ) + $login,
				'body'        => null === $body ? null : wp_json_encode( (object) $body ),
				'timeout'     => $timeout,
				'redirection' => 0,
			)
		);
		if ( is_wp_error( $answer ) ) {
			return $answer;
		}
		return array(
			'status' => (int) wp_remote_retrieve_response_code( $answer ),
			'json'   => json_decode( wp_remote_retrieve_body( $answer ), true ),
		);
	}

	/**
	 * Returns the token that belongs to the address in use.
	 */
	private static function token(): string {
		$saved = get_option( self::OPTION );
		if ( ! empty( $saved['address'] ) ) {
			return (string) ( $saved['token'] ?? '' );
		}
		return defined( 'SITEMEND_CHECK_SECRET' ) ? SITEMEND_CHECK_SECRET : '';
	}
}
