<?php
/**
 * Proves which custom fields a post's page shows.
 *
 * @package sitemend
 */

/**
 * A custom field may hold anything, so none is read or written until its page is seen to show it.
 *
 * The plugin gives sitemend a signed address of the page. That is rendered as for any reader, and answers with a proof
 * for each string that the theme asked for and printed. Nothing is stored.
 */
final class Sitemend_Shown_Fields {
	private const PARAMETER = 'sitemend-fields';

	/**
	 * Returns the address at which the post's page answers with proofs.
	 *
	 * @param int                 $post  The post's number.
	 * @param Sitemend_Query|null $query Which strings are wanted, if not all.
	 */
	public static function address( int $post, ?Sitemend_Query $query ): string {
		$order = bin2hex( wp_json_encode( array( $post, $query->words ?? null, $query->is_address ?? false ) ) );
		return add_query_arg( self::PARAMETER, "$order." . self::sign( "order $order" ), (string) get_permalink( $post ) );
	}

	/**
	 * Whether a proof is for this place, and has not run out.
	 *
	 * @param string $id    The place's id.
	 * @param string $proof What the page answered.
	 */
	public static function is_proven( string $id, string $proof ): bool {
		return self::is_signed( 'field ' . self::without_style( $id ), $proof );
	}

	/**
	 * Replaces the page with its proofs, if the request is for a signed address.
	 */
	public static function watch_if_asked(): void {
		$given = $_GET[ self::PARAMETER ] ?? null;
		if ( ! is_string( $given ) ) {
			return;
		}
		list( $order, $signature ) = explode( '.', $given, 2 ) + array( '', '' );
		if ( ! self::is_signed( "order $order", $signature ) ) {
			return;
		}
		list( $post, $words, $is_address ) = json_decode( hex2bin( $order ) );

		$query = $words ? new Sitemend_Query( $words, $is_address ) : null;
		$asked = new ArrayObject();
		$note  = static function ( $value, $id, $key ) use ( $post, $asked ) {
			if ( (int) $id === $post ) {
				$asked[ (string) $key ] = true;
			}
			return $value;
		};
		$start = static function () use ( $post, $asked, $query ) {
			if ( is_singular() && get_queried_object_id() === $post && ! is_preview() ) {
				nocache_headers();
				ob_start( static fn( string $html ): string => self::answer( $post, $asked->getArrayCopy(), $html, $query ) );
			}
		};
		defined( 'DONOTCACHEPAGE' ) || define( 'DONOTCACHEPAGE', true );
		wp_set_current_user( 0 );
		add_filter( 'get_post_metadata', $note, 0, 3 );
		add_action( 'template_redirect', $start, PHP_INT_MAX );
	}

	/**
	 * Returns the JSON of the proofs, by the id of each place.
	 *
	 * @param int                 $post  The post's number.
	 * @param array               $asked The keys that were asked for. An empty one stands for all.
	 * @param string              $html  The page.
	 * @param Sitemend_Query|null $query Which strings are wanted, if not all.
	 */
	private static function answer( int $post, array $asked, string $html, ?Sitemend_Query $query ): string {
		global $wpdb;

		$proofs = array();
		$shown  = array( self::letters( wp_strip_all_tags( $html ) ), self::letters( rawurldecode( $html ) ) );
		foreach ( $wpdb->get_results( $wpdb->prepare( "SELECT meta_id, meta_key FROM $wpdb->postmeta WHERE post_id = %d", $post ) ) as $row ) {
			$id    = (int) $row->meta_id;
			$place = ( isset( $asked[ $row->meta_key ] ) || isset( $asked[''] ) ) && ! Sitemend_Post_Places::meta( $id ) ? Sitemend_Post_Places::field( $id ) : null;
			foreach ( $place ? $place->texts() : array() as $path => $text ) {
				$is_address = $place->is_address( $path );
				if ( ( ! $query || $query->matches( $text, $is_address ) ) && ! self::is_guessable( $row->meta_key, $text ) && self::is_shown( $text, $is_address, ...$shown ) ) {
					$proofs[ $place->id_of( $path ) ] = self::sign( 'field ' . self::without_style( $place->id_of( $path ) ) );
				}
			}
		}
		header( 'Content-Type: application/json' );
		return wp_json_encode( array( 'proofs' => (object) $proofs ) );
	}

	/**
	 * Whether a string is a protected code or flag. An author could list guesses in the post, and see which gets a proof.
	 *
	 * @param string $key  The field's name.
	 * @param string $text The string.
	 */
	private static function is_guessable( string $key, string $text ): bool {
		return is_protected_meta( $key, 'post' ) && preg_match( '/^[\w.-]*$/', $text );
	}

	/**
	 * Whether the page has a string. Only letters and digits count, as WordPress changes quotes and dashes.
	 *
	 * @param string $text       The string.
	 * @param bool   $is_address Whether it is an address.
	 * @param string $words      The letters of the page's text.
	 * @param string $markup     The letters of its HTML.
	 */
	private static function is_shown( string $text, bool $is_address, string $words, string $markup ): bool {
		$own = $is_address ? '' : self::letters( wp_strip_all_tags( strip_shortcodes( $text ) ) );
		if ( '' !== $own && false !== strpos( $words, $own ) ) {
			return true;
		}
		// A stored `http` may be served as `https`.
		$whole = self::letters( rawurldecode( preg_replace( '~^https?:~i', '', $text ) ) );
		return '' !== $whole && false !== strpos( $markup, $whole );
	}

	/**
	 * Keeps a text's letters and digits.
	 *
	 * @param string $text The text, which may have entities.
	 */
	private static function letters( string $text ): string {
		return (string) preg_replace( '/[^\pL\pN]+/u', '', wp_check_invalid_utf8( html_entity_decode( $text, ENT_QUOTES | ENT_HTML5 ), true ) );
	}

	/**
	 * Drops the part of an id that may change with the string.
	 *
	 * @param string $id A place's id.
	 */
	private static function without_style( string $id ): string {
		return preg_replace( '/^(field:\d+):\d+:/', '$1:', $id );
	}

	/**
	 * Signs a message for this site, for an hour.
	 *
	 * @param string   $message The message.
	 * @param int|null $until   When the signature runs out.
	 */
	private static function sign( string $message, ?int $until = null ): string {
		$until ??= time() + HOUR_IN_SECONDS;
		return "$until-" . hash_hmac( 'sha256', 'sitemend ' . get_current_blog_id() . " $until $message", wp_salt( 'nonce' ) );
	}

	/**
	 * Whether a signature is for this message, and has not run out.
	 *
	 * @param string $message   The message.
	 * @param string $signature The signature.
	 */
	private static function is_signed( string $message, string $signature ): bool {
		return (int) $signature > time() && hash_equals( self::sign( $message, (int) $signature ), $signature );
	}
}
