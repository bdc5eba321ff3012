<?php
/**
 * What WordPress knows of a link's target, and the daemon cannot.
 *
 * @package sitemend
 */

/**
 * Corrects the daemon's findings by the posts that are not public, as far as the current user may read those.
 */
final class Sitemend_Link_Targets {
	/**
	 * Returns the finding as this user may see it, or null if its link will work by the time that the post is public.
	 *
	 * @param array          $finding One of the daemon's findings.
	 * @param Sitemend_Draft $draft   The post that has it.
	 */
	public static function review( array $finding, Sitemend_Draft $draft ): ?array {
		$uncorrected = array(
			'fix'   => null,
			'hint'  => null,
			'edits' => array(),
		);
		$id          = empty( $finding['dead_target'] ) ? 0 : url_to_postid( $finding['dead_target'] );
		$target      = $id && self::may_read( $id ) ? get_post( $id ) : null;
		if ( $target && self::will_answer( $finding['dead_target'], $target, $draft ) ) {
			return null;
		}
		if ( $target && 'publish' !== get_post_status( $target ) && Sitemend_Draft::is_checked_type( $target->post_type ) ) {
			$status = get_post_status_object( $target->post_status );
			/* translators: 1: a post's title, 2: its status, such as Draft. */
			$hint = sprintf( __( 'readers cannot see “%1$s” (%2$s), so publish that first.', 'sitemend' ), $target->post_title, $status->label ?? $target->post_status );
			return array( 'hint' => $hint ) + $uncorrected + $finding;
		}
		return ! empty( $finding['leads_to'] ) && self::is_hidden( $finding['leads_to'] ) ? $uncorrected + $finding : $finding;
	}

	/**
	 * Whether the address is the draft's own, that of a post that is published before it, or one that a cache has wrong.
	 *
	 * @param string         $address The link's target.
	 * @param WP_Post        $target  The post that WordPress finds there.
	 * @param Sitemend_Draft $draft   The post that has the link.
	 */
	private static function will_answer( string $address, WP_Post $target, Sitemend_Draft $draft ): bool {
		if ( $target->ID === $draft->post->ID ) {
			return true;
		}
		if ( 'future' === $target->post_status ) {
			return $target->post_date <= $draft->post->post_date;
		}
		return 'publish' === $target->post_status && Sitemend_Draft::is_checked_type( $target->post_type ) && get_permalink( $target ) === $address;
	}

	/**
	 * Whether the address may be that of a post which the user may not read. A crawl with a login sees such pages.
	 *
	 * @param string $address A correction that the daemon offers.
	 */
	private static function is_hidden( string $address ): bool {
		global $wpdb;

		$id = url_to_postid( $address );
		if ( $id ) {
			return ! self::may_read( $id );
		}
		// WordPress finds no post for a user who may not read it, so the slugs are looked up.
		$slugs = array_filter( array_map( 'sanitize_title_for_query', explode( '/', (string) wp_parse_url( $address, PHP_URL_PATH ) ) ) );
		foreach ( array_slice( $slugs, -2 ) as $slug ) {
			$others = $wpdb->get_col( $wpdb->prepare( "SELECT ID FROM $wpdb->posts WHERE post_name IN (%s, %s) AND post_status <> 'publish' LIMIT 100", $slug, $slug . '__trashed' ) );
			foreach ( $others as $other ) {
				if ( ! self::may_read( (int) $other ) ) {
					return true;
				}
			}
		}
		return false;
	}

	/**
	 * Whether the post is public, or the user may read it all the same.
	 *
	 * @param int $id The post's number.
	 */
	private static function may_read( int $id ): bool {
		$type = get_post_type( $id );
		return $type && post_type_exists( $type ) && ( 'publish' === get_post_status( $id ) || current_user_can( 'read_post', $id ) );
	}
}
