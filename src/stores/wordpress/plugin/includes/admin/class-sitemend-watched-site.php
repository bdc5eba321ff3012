<?php
/**
 * This site as the daemon knows it.
 *
 * @package sitemend
 */

/**
 * Reads the site's lists from the daemon, and says what the current user may do with them.
 */
final class Sitemend_Watched_Site {
	private const PAGE_SIZE = 20;

	/** Less than most web servers wait for PHP. The daemon finishes a write even if nobody waits for it. */
	private const TIMEOUT = 25;

	/**
	 * The site's entry in the daemon's `/api/sites`.
	 *
	 * @var array
	 */
	public array $state;

	/**
	 * Whether the user may read and edit all that the daemon's user may.
	 *
	 * @var bool
	 */
	public bool $is_user_trusted;

	/**
	 * Makes the site.
	 *
	 * @param array $state What `Sitemend_Connection::open` gave.
	 */
	public function __construct( array $state ) {
		$this->state           = $state;
		$this->is_user_trusted = Sitemend_Admin_Access::is_as_strong_as( (string) ( $state['wordpress']['user'] ?? '' ) );
	}

	/**
	 * Returns why the user may not decide, or an empty string if they may.
	 */
	public function obstacle(): string {
		if ( 'deciding' !== $this->state['access'] ) {
			return __( 'The token is read-only, so nothing can be decided or undone here. For that, an administrator must save a deciding token under Settings.', 'sitemend' );
		}
		if ( ! $this->is_user_trusted ) {
			return __( 'You can look, but not decide. sitemend writes as a user who may edit more than you may, such as menus and widgets, so a decision needs someone with the same rights.', 'sitemend' );
		}
		return '';
	}

	/**
	 * Whether the user may ignore a problem, or have it tried again.
	 */
	public function may_decide(): bool {
		return '' === $this->obstacle();
	}

	/**
	 * Whether the user may have something written, or undone.
	 */
	public function may_write(): bool {
		return $this->may_decide() && 'detect' !== $this->state['mode'];
	}

	/**
	 * Whether the user may see a document's stored text, which holds more than its page shows.
	 *
	 * @param string $document The daemon's name for it. That of a post's content is the post's number.
	 */
	public function may_read( string $document ): bool {
		if ( preg_match( '/^\d+$/D', $document ) && get_post( (int) $document ) ) {
			return current_user_can( 'edit_post', (int) $document );
		}
		// The daemon may have had a stronger user when it wrote this.
		return $this->is_user_trusted && current_user_can( 'edit_theme_options' );
	}

	/**
	 * Sends a request, and returns the answer if it is a success.
	 *
	 * @param string     $route The route below the site's root.
	 * @param array      $query Its query. Empty values are left out.
	 * @param array|null $body  What to POST. Without it the request is a GET.
	 * @return array|WP_Error
	 */
	public function ask( string $route, array $query = array(), ?array $body = null ) {
		$query  = http_build_query( array_filter( $query, static fn( $value ) => '' !== $value ), '', '&', PHP_QUERY_RFC3986 );
		$answer = Sitemend_Daemon::request( '' === $query ? $route : "$route?$query", $body, self::TIMEOUT );
		if ( is_wp_error( $answer ) || ! is_array( $answer['json'] ) ) {
			return new WP_Error( 'sitemend_no_answer', __( 'The sitemend daemon gave no answer in time. Try again in a moment.', 'sitemend' ) );
		}
		if ( $answer['status'] >= 300 ) {
			return new WP_Error( 'sitemend_refused', Sitemend_Admin_Html::without_commands( (string) ( $answer['json']['error'] ?? '' ) ) ?: __( 'The sitemend daemon refused that.', 'sitemend' ) );
		}
		return $answer['json'];
	}

	/**
	 * Reads the page of a list that the view asks for, or the last if the list has become shorter.
	 *
	 * @param string $route The list's route.
	 * @param array  $query Its filters.
	 * @return array|WP_Error The answer, with `page_number` and `page_count`.
	 */
	public function read_page( string $route, array $query = array() ) {
		$query['limit'] = self::PAGE_SIZE;
		$read           = fn( int $number ) => $this->ask( $route, $query + array( 'offset' => ( $number - 1 ) * self::PAGE_SIZE ) );
		$number         = Sitemend_Admin_View::page_number();
		$listing        = $read( $number );
		$count          = is_wp_error( $listing ) ? $number : max( 1, (int) ceil( $listing['total'] / self::PAGE_SIZE ) );
		if ( $number > $count ) {
			$number  = $count;
			$listing = $read( $number );
		}
		return is_wp_error( $listing ) ? $listing : $listing + array(
			'page_number' => $number,
			'page_count'  => $count,
		);
	}

	/**
	 * Returns an address as people write it: the site's own without its host, and letters unescaped.
	 *
	 * @param string $address The address, or any text.
	 */
	public function short_address( string $address ): string {
		$short = 0 === strpos( $address, $this->origin() . '/' ) ? substr( $address, strlen( $this->origin() ) ) : $address;
		$plain = static fn( array $found ) => preg_match( '/^[\p{L}\p{M}\p{N}]+$/uD', rawurldecode( $found[0] ) ) ? rawurldecode( $found[0] ) : $found[0];
		return preg_replace_callback( '/(%[89a-f][\da-f])+/i', $plain, $short );
	}

	/**
	 * Returns the HTML of a link to one of the site's pages, and of one to its editor.
	 *
	 * @param string      $page The page's path.
	 * @param string|null $edit Where the daemon says that it is edited.
	 */
	public function page_links( string $page, ?string $edit = null ): string {
		$html = Sitemend_Admin_Html::link( $this->origin() . $page, $this->short_address( $page ) );
		if ( 0 === strpos( set_url_scheme( (string) $edit, 'admin' ), admin_url() ) ) {
			$html .= ' ' . Sitemend_Admin_Html::link( $edit, __( 'Edit', 'sitemend' ), 'sitemend-edit' );
		}
		return "<p>$html</p>";
	}

	/**
	 * Returns one of the daemon's times as the site shows dates.
	 *
	 * @param string $at The time, in RFC 3339.
	 */
	public static function local_time( string $at ): string {
		return (string) wp_date( get_option( 'date_format' ) . ', ' . get_option( 'time_format' ), (int) strtotime( preg_replace( '/\.\d+/', '', $at ) ) );
	}

	/**
	 * Returns the scheme and host at which the daemon reads the site.
	 */
	private function origin(): string {
		return preg_replace( '~^(\w+://[^/]+).*~s', '$1', $this->state['url'] );
	}
}
