<?php
/**
 * The daemon's address and this site's token: reading, testing and saving them.
 *
 * @package sitemend
 */

/**
 * Only a connection that works is saved, and a token goes only to the address that it was typed for.
 */
final class Sitemend_Connection {
	/** The daemon's other credentials do not start so. Its own token opens every site, and must not be stored here. */
	private const TOKEN_PATTERN = '/^sitemend_site_[0-9a-z]+$/D';

	private const TIMEOUT = 8;

	/**
	 * Returns the daemon's saved address, or an empty string.
	 */
	public static function saved_root(): string {
		return (string) self::root_of( (string) ( get_option( Sitemend_Daemon::OPTION )['address'] ?? '' ) );
	}

	/**
	 * Tests the saved connection, and returns what the daemon says of this site.
	 *
	 * @return array|WP_Error
	 */
	public static function open() {
		$saved = get_option( Sitemend_Daemon::OPTION );
		if ( '' === self::saved_root() ) {
			return new WP_Error( 'sitemend_not_set_up', __( 'This site is not connected to a sitemend daemon yet.', 'sitemend' ) );
		}
		$site = self::test( self::saved_root(), (string) ( $saved['token'] ?? '' ) );
		if ( ! is_wp_error( $site ) && self::site_address( self::saved_root(), $site ) !== $saved['address'] ) {
			return self::problem( __( 'The daemon now has this site under another name. Save the connection again.', 'sitemend' ) );
		}
		return $site;
	}

	/**
	 * Tests an address and a token, and saves them if they work.
	 *
	 * @param string $address The daemon's address, as it was pasted.
	 * @param string $token   The token. If it is empty, the saved one stays, but only for the same address.
	 */
	public static function save( string $address, string $token ): Sitemend_Admin_Notice {
		$root  = self::root_of( $address );
		$token = preg_replace( '/^Bearer\s+/i', '', self::trimmed( $token ) );
		// A link that signs the dashboard in holds both.
		if ( '' === $token && preg_match( '/#(?:.*&)?token=([^&\s]+)/', self::trimmed( $address ), $found ) ) {
			$token = rawurldecode( $found[1] );
		}
		if ( '' === $token && self::saved_root() === $root ) {
			$token = (string) ( get_option( Sitemend_Daemon::OPTION )['token'] ?? '' );
		}
		if ( null === $root ) {
			$site = self::problem( __( 'That is not an address. Write it like `http://127.0.0.1:7878`, with no user name or password in it.', 'sitemend' ) );
		} elseif ( '' === $token && '' !== self::saved_root() ) {
			$site = self::problem( __( 'The saved token is not sent to another address. Paste the token again.', 'sitemend' ) );
		} else {
			$site = self::test( $root, $token );
		}
		if ( is_wp_error( $site ) ) {
			$notice        = new Sitemend_Admin_Notice( 'error', $site->get_error_message() . "\n" . __( 'Nothing was saved.', 'sitemend' ) );
			$notice->typed = (string) $root;
			return $notice;
		}
		$connection = array(
			'address' => self::site_address( $root, $site ),
			'token'   => $token,
		);
		update_option( Sitemend_Daemon::OPTION, $connection, false );
		return new Sitemend_Admin_Notice( 'success', __( 'The connection works, and is saved.', 'sitemend' ) );
	}

	/**
	 * Forgets the address and the token.
	 */
	public static function forget(): Sitemend_Admin_Notice {
		delete_option( Sitemend_Daemon::OPTION );
		return new Sitemend_Admin_Notice( 'success', __( 'This site has forgotten the address and the token.', 'sitemend' ) );
	}

	/**
	 * Returns the daemon's own address, from that of its dashboard or of any of its routes. Null if it is none.
	 *
	 * @param string $pasted An address, with or without its scheme.
	 */
	public static function root_of( string $pasted ): ?string {
		$pasted = preg_replace( array( '/[?#].*/s', '~^//~' ), '', self::trimmed( $pasted ) );
		// A token in the wrong field would go to a name server or a stranger's log, and back to the browser.
		if ( false !== stripos( $pasted, 'sitemend_site_' ) ) {
			return null;
		}
		if ( ! preg_match( '~^[a-z][a-z0-9+.-]*://~i', $pasted ) ) {
			// The daemon speaks plain HTTP on a port of its own. A public name with no port is a proxy's.
			$is_direct = preg_match( '~^([^/]*:(?!443\b)\d+|[^/.]+|[\d.]+)(/|$)~', $pasted );
			$pasted    = ( $is_direct ? 'http://' : 'https://' ) . $pasted;
		}
		if ( ! preg_match( '~^(https?://(?:[\w.-]+|\[[\da-f:.]+\])(?::\d{1,5})?)(/[\w./%\~+-]*)?$~iD', $pasted, $parts ) ) {
			return null;
		}
		$path = preg_replace( '~/(api/sites(/.*)?|api(/openapi\.json)?|healthz|metrics)/?$~', '', $parts[2] ?? '' );
		return strtolower( $parts[1] ) . untrailingslashit( $path );
	}

	/**
	 * Whether the token would cross a network in the clear.
	 *
	 * @param string $root The daemon's address.
	 */
	public static function is_unencrypted( string $root ): bool {
		return (bool) preg_match( '~^http://(?!(localhost|127\.[\d.]+|\[::1\])([:/]|$))~', $root );
	}

	/**
	 * Asks the daemon which site a token opens, and checks that it is this one.
	 *
	 * @param string $root  The daemon's address.
	 * @param string $token The token that was typed for it.
	 * @return array|WP_Error
	 */
	private static function test( string $root, string $token ) {
		$problem = self::problem_with_daemon( $root );
		if ( $problem ) {
			return $problem;
		}
		$get_one = __( 'Whoever runs the daemon makes one with `sitemend tokens add wordpress --deciding`.', 'sitemend' );
		if ( ! preg_match( self::TOKEN_PATTERN, $token ) ) {
			return self::problem( __( 'This needs a token for this site, which starts with `sitemend_site_`. The daemon’s own token is not accepted, as it opens every site.', 'sitemend' ) . " $get_one" );
		}
		$answer = Sitemend_Daemon::send( "$root/api/sites", $token, null, self::TIMEOUT );
		if ( is_wp_error( $answer ) ) {
			return self::no_answer( $root, $answer );
		}
		if ( 401 === $answer['status'] ) {
			return self::problem( __( 'The daemon does not know the token. It is wrong, or was replaced or revoked, or the daemon does not watch its site now.', 'sitemend' ) . " $get_one" );
		}
		$site = $answer['json']['sites'][0] ?? null;
		if ( 200 !== $answer['status'] || ! is_array( $site ) ) {
			/* translators: %d: an HTTP status. */
			return self::problem( sprintf( __( 'The daemon did not say which site the token opens (status %d). Its log may say why.', 'sitemend' ), $answer['status'] ) );
		}
		if ( ! in_array( $site['access'], array( 'deciding', 'read-only' ), true ) ) {
			return self::problem( __( 'The token did not reach the daemon. A proxy in front of it must pass the `Authorization` header on.', 'sitemend' ) );
		}
		if ( ! self::is_this_site( $site ) ) {
			/* translators: 1: another site's address, 2: this site's address, 3: the address of its REST API. */
			$text = __( 'The token is another site’s: it opens %1$s, and this is %2$s. Use a token that was made with this site’s config. If those are one site after all, put `api = "%3$s"` under `[cms]` in that config.', 'sitemend' );
			return self::problem( sprintf( $text, $site['url'], home_url( '/' ), rest_url() ) );
		}
		return $site;
	}

	/**
	 * Checks that a daemon of the plugin's own version answers. This sends no token, as the address may be mistyped.
	 *
	 * @param string $root The daemon's address.
	 */
	private static function problem_with_daemon( string $root ): ?WP_Error {
		$answer = Sitemend_Daemon::send( "$root/healthz", '', null, self::TIMEOUT );
		if ( is_wp_error( $answer ) ) {
			return self::no_answer( $root, $answer );
		}
		$protocol = (int) ( $answer['json']['wordpress_plugin'] ?? 0 );
		if ( in_array( $answer['status'], array( 502, 503, 504 ), true ) ) {
			/* translators: 1: an address, 2: an HTTP status. */
			$text = __( 'The sitemend daemon does not answer behind the proxy at %1$s (status %2$d). Check that it is running.', 'sitemend' );
		} elseif ( $answer['status'] >= 300 && $answer['status'] < 400 ) {
			/* translators: 1: an address, 2: an HTTP status. */
			$text = __( '%1$s redirects elsewhere (status %2$d). Give the address at which the dashboard opens, which may start with `https://`.', 'sitemend' );
		} elseif ( 200 !== $answer['status'] || 'ok' !== ( $answer['json']['status'] ?? '' ) ) {
			/* translators: 1: an address, 2: an HTTP status. */
			$text = __( 'What answers at %1$s is not a sitemend daemon (status %2$d). Give the address at which its dashboard opens.', 'sitemend' );
		} elseif ( $protocol < Sitemend_Rest::PROTOCOL ) {
			/* translators: 1: an address. */
			$text = __( 'The sitemend daemon at %1$s is too old for this plugin. Update it, and then restart it.', 'sitemend' );
		} elseif ( $protocol > Sitemend_Rest::PROTOCOL ) {
			/* translators: 1: an address. */
			$text = __( 'This plugin is too old for the sitemend daemon at %1$s. Update it: `sitemend wordpress-plugin --zip --output sitemend.zip` makes the new one.', 'sitemend' );
		} else {
			return null;
		}
		return self::problem( sprintf( $text, $root, $answer['status'] ) );
	}

	/**
	 * Whether the daemon crawls this site, or writes through its API. The sites of a network may differ only by path.
	 *
	 * @param array $site What the daemon says of a site.
	 */
	private static function is_this_site( array $site ): bool {
		$api_path = '~/(index\.php/?)?(' . preg_quote( rest_get_url_prefix(), '~' ) . ')?/?(\?.*)?$~';
		$plain    = static fn( string $url ) => strtolower( preg_replace( array( '~^https?://(www\.)?~i', $api_path ), '', $url ) );
		return in_array( $plain( $site['wordpress']['api'] ?? $site['url'] ), array_map( $plain, array( home_url(), site_url(), rest_url() ) ), true )
			|| $plain( $site['url'] ) === $plain( home_url() );
	}

	/**
	 * Returns the site's root in the daemon's API.
	 *
	 * @param string $root The daemon's address.
	 * @param array  $site What the daemon says of the site.
	 */
	private static function site_address( string $root, array $site ): string {
		return "$root/api/sites/" . rawurlencode( $site['name'] );
	}

	/**
	 * Drops the spaces, quotes and brackets that come along when a value is copied from a message.
	 *
	 * @param string $pasted The value.
	 */
	private static function trimmed( string $pasted ): string {
		return (string) preg_replace( '/^[\s\p{Z}\p{Cf}"\'`<“‘]+|[\s\p{Z}\p{Cf}"\'`>”’]+$/u', '', $pasted );
	}

	/**
	 * Makes the error for a request that got no answer.
	 *
	 * @param string   $root  The daemon's address.
	 * @param WP_Error $error Why it got none.
	 */
	private static function no_answer( string $root, WP_Error $error ): WP_Error {
		/* translators: 1: an address, 2: an error message. */
		$text = __( 'The sitemend daemon does not answer at %1$s. Check that it is running, and that this site’s server can reach that address. (%2$s)', 'sitemend' );
		return self::problem( sprintf( $text, $root, $error->get_error_message() ) );
	}

	/**
	 * Makes an error.
	 *
	 * @param string $text What is wrong, and what to do.
	 */
	private static function problem( string $text ): WP_Error {
		return new WP_Error( 'sitemend_connection', $text );
	}
}
