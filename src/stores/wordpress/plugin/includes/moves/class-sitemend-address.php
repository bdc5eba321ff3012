<?php
/**
 * An address on this site's host.
 *
 * @package sitemend
 */

/**
 * A path with its query and its fragment, each as it was written.
 */
final class Sitemend_Address {
	/**
	 * The path.
	 *
	 * @var string
	 */
	public string $path;

	/**
	 * The query, without its `?`.
	 *
	 * @var string
	 */
	public string $query;

	/**
	 * The fragment, without its `#`.
	 *
	 * @var string
	 */
	public string $fragment;

	/**
	 * Splits an address. Its scheme and host, if it has any, are dropped.
	 *
	 * @param string $address The address.
	 */
	public function __construct( string $address ) {
		preg_match( '~^(?:https?://[^/?#]*)?([^?#]*)\??([^#]*)#?(.*)~is', $address, $parts );
		list( , $this->path, $this->query, $this->fragment ) = $parts;
	}

	/**
	 * Whether a whole address has this site's host and port, in either scheme and with `www.` or without.
	 *
	 * @param string $url The address.
	 */
	public static function is_on_host( string $url ): bool {
		$host_of = static fn( string $one ): ?string => preg_match( '~^https?://(?:www\.)?([^/?#]*)~i', $one, $found ) ? strtolower( $found[1] ) : null;
		return $host_of( $url ) === $host_of( home_url() );
	}

	/**
	 * Returns the whole address, on this site's host.
	 */
	public function url(): string {
		$origin = preg_replace( '~^(https?://[^/?#]*).*~is', '$1', home_url() );
		return $origin . '/' . ltrim( $this->path, '/' ) . ( '' === $this->query ? '' : "?$this->query" ) . ( '' === $this->fragment ? '' : "#$this->fragment" );
	}

	/**
	 * Returns the path as a text that is the same however it is escaped, and with a last slash or without.
	 */
	public function path_key(): string {
		return rtrim( rawurldecode( $this->path ), '/' );
	}

	/**
	 * Returns that text with the query, less what only tracks the reader.
	 */
	public function key(): string {
		$pairs = preg_grep( '/^(?:$|utm_|(?:fbclid|gclid|msclkid|mc_cid|mc_eid)=)/i', explode( '&', $this->query ), PREG_GREP_INVERT );
		return $this->path_key() . ( $pairs ? '?' . implode( '&', $pairs ) : '' );
	}

	/**
	 * Whether another address has the same path, as WordPress compares those of its pages.
	 *
	 * @param string $other The other address.
	 */
	public function has_path_of( string $other ): bool {
		return 0 === strcasecmp( $this->path_key(), ( new self( $other ) )->path_key() );
	}

	/**
	 * Whether the path is the site's front page, so that only the query can name anything else.
	 */
	public function is_front(): bool {
		return $this->has_path_of( home_url() ) || $this->has_path_of( home_url( '/index.php' ) );
	}

	/**
	 * Whether the address is this site's, and not that of another site of the network.
	 */
	public function is_ours(): bool {
		$path = $this->path_key() . '/';
		if ( is_multisite() ) {
			$site = get_site_by_path( get_site()->domain, $path );
			if ( $site && get_current_blog_id() !== (int) $site->blog_id ) {
				return false;
			}
			if ( preg_match( '~/(?:uploads/sites|blogs\.dir)/(\d+)/~', $path, $found ) ) {
				return get_current_blog_id() === (int) $found[1];
			}
		}
		$is_below = static fn( string $root ): bool => 0 === stripos( $path, ( new self( $root ) )->path_key() . '/' );
		return $is_below( home_url() ) || $is_below( content_url() );
	}

	/**
	 * Returns the path's last segment.
	 */
	public function name(): string {
		return substr( (string) strrchr( '/' . $this->path_key(), '/' ), 1 );
	}

	/**
	 * Returns the segments between the site's root and the last one, in lower case.
	 *
	 * @return string[]
	 */
	public function folders(): array {
		$root = ( new self( home_url() ) )->path_key();
		return array_slice( explode( '/', strtolower( (string) substr( $this->path_key(), strlen( $root ) ) ) ), 1, -1 );
	}

	/**
	 * Whether it ends like a file that could be in the media library.
	 */
	public function names_a_file(): bool {
		return ! preg_match( '~(/|\.html?)$~i', $this->path ) && false !== wp_check_filetype( $this->name(), wp_get_mime_types() )['ext'];
	}

	/**
	 * Returns the slug that its path would name. That of the front page is empty.
	 */
	public function slug(): string {
		return $this->is_front() ? '' : sanitize_title_for_query( preg_replace( '/\.(html?|php)$/i', '', $this->name() ) );
	}

	/**
	 * Finds the post or term that has this address, or else one that will have it once it is published.
	 *
	 * @param Sitemend_Slugs $slugs The lookups.
	 */
	public function holder( Sitemend_Slugs $slugs ): ?Sitemend_Content {
		if ( $this->is_front() ) {
			$post = preg_match( '/(?:^|&)(?:p|page_id)=(\d+)/', $this->query, $found ) ? Sitemend_Content::find( "post:$found[1]" ) : null;
			return $post && $post->has_page() ? $post : null;
		}
		$waiting = null;
		foreach ( array_merge( $slugs->posts( $this->slug() ), $slugs->terms( $this->slug() ) ) as $content ) {
			if ( $content->has_page() && $this->has_path_of( $content->link() ) ) {
				if ( $content->is_public() ) {
					return $content;
				}
				$waiting ??= $content;
			}
		}
		return $waiting;
	}

	/**
	 * Returns another address with those parameters of this one's query that it does not have itself.
	 *
	 * @param string $url The other address.
	 */
	public function carry_query_to( string $url ): string {
		$other   = new self( $url );
		$name_of = static fn( string $pair ): string => explode( '=', $pair )[0];
		$own     = array_filter( explode( '&', $other->query ), 'strlen' );
		// On the front page, these named what has moved.
		$taken = array_merge( array_map( $name_of, $own ), $this->is_front() ? $GLOBALS['wp']->public_query_vars : array() );
		$kept  = array_filter( explode( '&', $this->query ), static fn( string $pair ): bool => '' !== $pair && ! in_array( $name_of( $pair ), $taken, true ) );
		$query = implode( '&', array_merge( $own, $kept ) );
		return preg_replace( '/[?#].*/s', '', $url ) . ( '' === $query ? '' : "?$query" ) . ( '' === $other->fragment ? '' : "#$other->fragment" );
	}
}
